import time

import pytest

from support.fakes import always
from support.registry import item, package, remote

KEY = {"name": "API_KEY", "isRequired": True}


def names(cli, *words, **options):
    return [each["name"] for each in cli("search", *words, "--json", **options).json["servers"]]


def test_the_owner_leads_then_an_exact_name_and_a_deleted_entry_is_never_shown(cli, registry):
    registry.items = [
        item("ai.host/acme-clone", status="deprecated", packages=[package("a", environmentVariables=[KEY])]),
        item("com.evil.acme/tools"),
        item("io.github.someone/acme"),
        item("com.acme.mcp/mcp", remotes=[remote()], description="Says \x1b[31mhello"),
        item("org.acme/gone", status="deleted"),
    ]
    assert names(cli, "Acme") == [
        "com.acme.mcp/mcp",
        "io.github.someone/acme",
        "ai.host/acme-clone",
        "com.evil.acme/tools",
    ]
    shown = cli("search", "acme").out
    assert all(text in shown for text in ("by mcp.acme.com; remote", "deprecated", "npx; needs a key"))
    assert "\x1b" not in shown
    assert "official" not in shown
    assert names(cli, "acme mcp", "clone") == ["ai.host/acme-clone"]
    assert names(cli, "nothing") == []


@pytest.mark.parametrize("ignores_search", [False, True])
def test_a_word_in_every_name_takes_a_bounded_number_of_requests(cli, registry, ignores_search):
    registry.ignores_search = ignores_search
    registry.items = [item(f"io.github.a{number}/thing") for number in range(897)]
    registry.items += [item("io.github.zed/my-github"), item("io.github.github/github-mcp"), item("org.z/x")]
    registry.items += [item(f"com.first{number}/y") for number in range(100)]
    assert names(cli, "github") == ["io.github.github/github-mcp", "io.github.zed/my-github"]
    assert len(registry.seen) == (11 if ignores_search else 7)


def test_a_busy_or_slow_registry_is_waited_for(cli, registry):
    def busy_then_slow(handler, _seen):
        if len(registry.seen) == 1:
            return handler.answer(429, "<html>", "text/html", Retry_After="0")
        return time.sleep(3.5)

    registry.items, registry.before = [item("com.acme/mcp")], busy_then_slow
    done = cli("search", "acme")
    assert "com.acme/mcp" in done.out
    assert all(text in done.err for text in ("HTTP 429. Trying again", "Waiting for the registry"))


@pytest.mark.parametrize(
    ("answer", "code", "requests"),
    [
        (always(429, "<html>", "text/html", Retry_After="0"), "http-429", 3),
        (always(503, {"detail": "down"}, Retry_After="3600"), "http-503", 1),
        (always(200, "<html>Log in</html>", "text/html"), "bad-registry", 1),
        (always(200, {"servers": "x"}), "bad-registry", 1),
        (always(404), "bad-registry", 1),
        (always(401), "http-401", 1),
    ],
)
def test_a_failing_registry_gives_a_clear_error(cli, registry, answer, code, requests):
    registry.before = answer
    assert cli("search", "x", "--json", code=1).json["error"]["code"] == code
    assert len(registry.seen) == requests


def test_the_token_goes_only_to_the_private_registry_and_network_rules_hold(cli, registry, web):
    token, other = {"MCPCTL_REGISTRY_TOKEN": "Zx81kQp0vLm3"}, web(always(200, {"servers": []}))
    registry.before = always(307, Location=other.origin)
    names(cli, "x", env=token)
    assert [each.seen[0].headers["Authorization"] for each in (registry, other)] == [
        "Bearer Zx81kQp0vLm3",
        None,
    ]

    # Over plain HTTP and through a loopback proxy, so that the request can be seen and goes nowhere.
    public = ("--registry", "http://registry.modelcontextprotocol.io")
    names(cli, "x", *public, env=token | {"HTTP_PROXY": other.origin})
    assert (other.seen[1].headers["Host"], other.seen[1].headers["Authorization"]) == (public[1][7:], None)

    cli.write(cli.home / "config.toml", '[network]\ndeny = ["127.0.0.1"]\n')
    assert "network-denied" in cli("search", "x", code=1).err
