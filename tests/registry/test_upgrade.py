import json
import os
import sys
from contextlib import closing

import pytest

from support.harness import posix_only
from support.pasting import commands_in
from support.registry import OFFICIAL, Registry, item, package, remote

NAME = "com.acme/mcp"


def results(cli, *args, **options):
    found = cli("upgrade", "--json", *args, **options).json["servers"]
    return {each["name"]: (each["current"], each["latest"], each["result"]) for each in found}


def release(version, kind="npm", status="active", **more):
    identifier = f"a/b:{version}" if kind == "oci" else "a"
    return item(NAME, version, status, packages=[package(identifier, version, kind, **more)])


@pytest.mark.parametrize("kind", ["npm", "oci"])
def test_only_the_version_changes_and_the_secret_stays_usable(cli, registry, kind):
    key = {"name": "API_KEY", "isRequired": True}
    registry.items = [release("1.9.0", kind, environmentVariables=[key])]
    cli("install", NAME, "--yes")
    cli("secret", "set", "MCP_ACME_API_KEY", stdin="Zx81kQp0vLm3")
    cli("set", "acme", "disabled_tools=x", "env.MINE=1")
    before = cli.write(cli.config, b"// mine\n" + cli.config.read_bytes()).read_bytes()
    assert results(cli, "--check") == {"acme": ("1.9.0", "1.9.0", "current")}

    registry.items.append(
        release("1.10.0", kind, environmentVariables=[key, {"name": "REGION", "isRequired": True}])
    )
    cli.write(cli.home / "mcp.lock.json", '{"source": "mcp.json"}')
    assert results(cli, "--check", code=1, env={"MCPCTL_REGISTRY": None}) == {
        "acme": ("1.9.0", "1.10.0", "behind")
    }
    assert "+++" in cli("upgrade", "--dry-run").out
    cli("upgrade", code=2)
    assert cli.config.read_bytes() == before
    said = cli("upgrade", "--yes").err
    assert all(text in said for text in ("also needs REGION", "need a new review"))
    assert cli.config.read_bytes() == before.replace(b"1.9.0", b"1.10.0")
    assert cli("get", "acme", "--json").json["stored_secrets"] == ["MCP_ACME_API_KEY"]
    assert results(cli, "--check")["acme"][2] == "current"
    assert json.loads((cli.home / "mcpctl" / "installed.json").read_bytes())["version"] == 1


def test_a_deprecated_withdrawn_or_moved_server_is_said(cli, registry):
    registry.items = [release("2.0.0"), item("org.other/web", remotes=[remote()])]
    cli("install", NAME, "--yes")
    cli("install", "org.other/web", "--yes")
    for status, result, code in (("deprecated", "deprecated", 0), ("deleted", "withdrawn", 1)):
        for each in registry.items:
            each["_meta"][OFFICIAL] |= {"status": status, "statusMessage": "Use another."}
        assert {found[2] for found in results(cli, "--check", code=code).values()} == {result}
        assert "Use another." in cli("upgrade", "--yes", code=code).err
    registry.items += [
        release("2.0.0-beta.1"),
        item("org.other/web", "2", remotes=[remote("https://example.org")]),
    ]
    assert results(cli, "--check", code=1) == {
        "acme": ("2.0.0", "2.0.0-beta.1", "withdrawn"),
        "web": ("1.0.0", "2", "moved"),
    }


@posix_only
def test_a_server_that_was_added_by_hand_is_looked_up_with_the_users_tools(cli, registry):
    asked = cli.root / "asked"
    answers = {"npm": '{"version": "2.0.0", "versions": ["1.0.0", "2.0.0"]}', "pip": "b (3.1)"}
    for name, answer in answers.items():
        script = f"import sys\nprint(*sys.argv[1:], file=open({str(asked)!r}, 'a'))\n"
        script += f"print({answer!r})\nexit('bad' in str(sys.argv[1:]))"
        cli.write(cli.root / "bin" / name, f"#!{sys.executable}\n{script}").chmod(0o755)
    cli.env["PATH"] = os.fspath(cli.root / "bin")
    lines = {
        "old": "npx -y --registry=http://mirror @s/a@1.0.0 1.0.0",
        "ahead": "uvx b@4.0",
        "loose": "uvx --from b[cli] run",
        "local": "node server.js",
    }
    cli.servers(
        **{name: {"command": line.split()[0], "args": line.split()[1:]} for name, line in lines.items()}
    )
    assert results(cli, "--yes") == {
        "ahead": ("4.0", "3.1", "current"),
        "loose": (None, "3.1", "unpinned"),
        "old": ("1.0.0", "2.0.0", "upgraded"),
    }
    assert "--registry=http://mirror" in asked.read_text("utf-8")
    cli("add", "broken", "--", "npx", "bad@1.0.0")
    assert results(cli, "--pin", "--yes", code=1)["broken"][2] == "failed"
    assert cli.entries()["old"]["args"][2:] == ["@s/a@2.0.0", "1.0.0"]
    assert cli.entries()["loose"]["args"] == ["--from", "b[cli]==3.1", "run"]
    assert not registry.seen


def test_installing_again_keeps_filters_and_timeouts_and_names_what_it_drops(cli, registry):
    registry.items = [release("1.0.0")]
    cli("install", NAME, "--yes")
    cli("set", "acme", "disabled_tools=danger", "execute_timeout=99", "env.MINE=1")
    registry.items.append(release("2.0.0"))
    assert "lacks env.MINE" in cli("install", NAME, "--yes", "--force").err
    entry = cli.entries()["acme"]
    assert (entry["args"][-1], entry["disabled_tools"], entry["execute_timeout"]) == (
        "a@2.0.0",
        ["danger"],
        99,
    )


def test_a_projects_server_is_checked_once_trusted_and_its_hint_stays_in_the_project(cli, registry):
    registry.items = [release("1.0.0")]
    cli("install", NAME, "--yes", "--project")
    zone = {"type": "named", "name": "--zone", "isRequired": True, "description": "The data centre"}
    registry.items.append(release("2.0.0", packageArguments=[zone]))
    assert "[untrusted-project]" in cli("upgrade", "--check").err
    cli("trust")
    assert "--as acme --project --force`" in cli("upgrade", "--check", code=1).err


def test_upgrading_a_locked_server_prints_the_line_that_locks_it_again(cli, registry):
    registry.items = [release("1.9.0", "npm")]
    cli("install", NAME, "--yes")
    servers = {"acme": {"definition": {"sha256": ""}, "tools": {}}}
    cli.write(
        cli.home / "mcp.lock.json", json.dumps({"version": 3, "files": {"mcp.json": {"servers": servers}}})
    )
    registry.items.append(release("1.10.0", "npm"))
    assert "mcpctl lock --server acme" in cli("upgrade", "--yes").err


@pytest.mark.parametrize(
    "change",
    [
        {"registryBaseUrl": "https://feed.test/npm"},
        {
            "packageArguments": [
                {"type": "named", "name": "--zone", "isRequired": True, "description": "Where"}
            ]
        },
    ],
    ids=["moved", "new-input"],
)
def test_the_hint_to_install_again_names_the_servers_own_registry(cli, registry, change):
    with closing(Registry([release("1.0.0")])) as own:
        cli("install", NAME, "--yes", "--registry", own.origin)
        own.items.append(release("2.0.0", **change))
        hints = commands_in(cli("upgrade", "--check", code=1).err)
    assert ["install", NAME, "--registry", own.origin, "--as", "acme", "--force"] in hints
