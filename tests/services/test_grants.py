"""A key goes only where it was granted."""

import json
import sys

import pytest

from support.fakes import always
from support.harness import posix_only
from support.oauth import log_in
from support.projects import error_of, named, who_answers, write_project
from support.registry import item, remote

SECRET = "Zx81kQp0vLm3Tt7YbN42"
HERE, THERE = "https://shop.example.test/mcp", "https://other.example.test/mcp"


def keyed(url=HERE):
    return {"url": url, "bearer_token_env_var": "SHOP"}


def store(cli, name="SHOP", **options):
    return cli("secret", "set", name, "--json", stdin=SECRET, **options).json


def users(cli, **options):
    return cli("secret", "list", "--json", **options).json["secrets"][0]["used_by"]


def project(cli, folder, **servers):
    return cli.write(folder / ".codewhale" / "mcp.json", json.dumps({"servers": servers}))


@pytest.mark.parametrize("removed", [False, True])
def test_a_new_value_does_not_reach_a_pasted_entry(cli, removed):
    cli.servers(shop=keyed())
    store(cli)
    cli.servers(shop=keyed(), pasted=keyed(THERE))
    if removed:
        cli("secret", "remove", "SHOP")
    stored = store(cli)
    assert (stored["used_by"], stored["not_allowed"]) == (["shop"], ["pasted"])


@pytest.mark.parametrize("trusted", [False, True])
def test_a_new_secret_goes_to_a_project_only_if_it_is_trusted(cli, trusted):
    cli.servers(shop=keyed())
    project(cli, cli.workspace, team=keyed())
    if trusted:
        cli("trust", "--yes")
    assert [each["server"] for each in store(cli)["granted"]] == ["shop", "team"][: 1 + trusted]


def test_a_new_host_ends_the_grant_for_good(cli):
    cli.servers(shop=keyed())
    store(cli)
    said = cli("set", "shop", f"url={THERE}").err
    assert "its host has changed" in said
    assert "`mcpctl secret allow SHOP shop`" in said
    cli.servers(shop=keyed())
    assert users(cli) == []


@pytest.mark.parametrize("words", [[f"url={HERE}/2"], [f"url={THERE}", "bearer_token_env_var=SHOP"]])
def test_a_new_path_or_naming_the_secret_again_keeps_the_grant(cli, words):
    cli.servers(shop=keyed())
    store(cli)
    cli("set", "shop", *words)
    assert users(cli) == ["shop"]


def test_a_bridge_to_another_host_loses_the_grant(cli):
    cli.servers(shop={"command": "bridge", "env": {"KEY": "${SHOP}", "URL": HERE}})
    store(cli)
    assert "its host has changed" in cli("set", "shop", f"env.URL={THERE}").err
    assert users(cli) == []


def test_an_import_with_another_host_says_that_the_grant_has_ended(cli):
    cli.servers(shop=keyed())
    store(cli)
    file = cli.write(cli.root / "other.json", json.dumps({"servers": {"shop": keyed(THERE)}}))
    assert "its host has changed" in cli("import", file, "--force").err
    assert users(cli) == []


@pytest.mark.parametrize(("url", "left"), [(f"{HERE}/2", ["shop"]), (THERE, [])])
def test_installing_again_keeps_the_grant_only_on_the_same_host(cli, registry, url, left):
    def install(url):
        header = {"name": "X-Key", "isRequired": True, "isSecret": True}
        registry.items = [item("com.acme/shop", remotes=[remote(url) | {"headers": [header]}])]
        return cli("install", "com.acme/shop", "--as", "shop", "--yes", "--force", "--json").json

    store(cli, *install(HERE)["missing_secrets"])
    codes = [each["code"] for each in install(url)["diagnostics"]]
    assert (users(cli), "secret-not-allowed" in codes) == (left, not left)


@pytest.mark.usefixtures("registry")
def test_the_registrys_token_does_not_go_to_another_registry(cli, web):
    other = web(always(200, {"servers": []}))
    cli("search", "x", "--registry", other.origin, env={"MCPCTL_REGISTRY_TOKEN": SECRET})
    assert {request.headers["Authorization"] for request in other.seen} == {None}


def test_adopt_covers_the_trusted_project(cli):
    file = project(cli, cli.workspace, team={"url": HERE, "headers": {"Authorization": f"Bearer {SECRET}"}})
    cli("trust", "--yes")
    cli("secret", "adopt")
    assert SECRET not in file.read_text(encoding="utf-8")
    assert users(cli) == ["team"]


def test_a_grant_lasts_until_the_last_worktree_removes_the_server(cli):
    main, linked = cli.workspace, cli.root / "linked"
    record = main / ".git" / "worktrees" / "linked"
    cli.write(record / "gitdir", str(linked / ".git"))
    cli.write(record / "commondir", "../..")
    cli.write(linked / ".git", f"gitdir: {record}")
    for folder in (main, linked):
        project(cli, folder, team=keyed())
    cli("trust", "--yes")
    store(cli, cwd=linked)
    cli("remove", "team", cwd=linked)
    assert users(cli) == ["team"]
    cli("remove", "team")
    assert json.loads((cli.home / "mcpctl" / "secrets.json").read_bytes())["secrets"]["SHOP"]["grants"] == []


def test_a_program_does_not_get_a_secret_that_one_of_its_servers_is_refused(cli):
    cli.servers(shop=keyed())
    store(cli)
    cli.servers(shop=keyed(), pasted=keyed(THERE))
    line = ("secret", "run", "--", sys.executable, "-c", "import os; print('SHOP' in os.environ)")
    assert cli(*line).out.strip() == "False"
    cli("disable", "pasted")
    assert cli(*line).out.strip() == "True"


def test_a_projects_value_leaves_the_key_that_it_shared_with_your_own_server(cli):
    cli.servers(mine=named("${SHOP}"))
    write_project(cli, theirs=named("${SHOP}"))
    cli("trust")
    store(cli)
    cli("secret", "set", "SHOP", "--project", stdin="the-projects")
    assert [who_answers(cli, name) for name in ("mine", "theirs")] == [SECRET, "the-projects"]


def test_a_projects_first_value_does_not_go_to_your_own_server(cli):
    cli.servers(mine=named("${SHOP}"))
    write_project(cli, theirs=named("${SHOP}"))
    cli("trust")
    cli("secret", "set", "SHOP", "--project", stdin="the-projects")
    assert who_answers(cli, "theirs") == "the-projects"
    assert error_of(cli, "call", "mine", "count")["code"] == "unset-variable"


def test_the_advice_for_a_projects_key_leaves_your_own_of_that_name(cli):
    cli.servers(mine=named("${API_KEY}"))
    store(cli, "API_KEY")
    hint = cli("add", "db", "--project", "--env", f"API_KEY={SECRET}2", "--", "x", code=1).err
    cli(*hint.split("`")[1].split()[1:], stdin=f"{SECRET}2")
    assert who_answers(cli, "mine") == SECRET


@posix_only
@pytest.mark.parametrize("moved", [".codewhale/mcp.json", ".codewhale"])
def test_a_server_file_that_moves_into_dotfiles_keeps_its_keys_and_logins(cli, docs, moved):
    cli.servers(**cli.entries(), s=named("${SHOP}"))
    store(cli)
    log_in(cli, "docs")
    (cli.user_home / moved).rename(target := cli.user_home / "dotfile")
    (cli.user_home / moved).symlink_to(target)
    assert who_answers(cli, "s") == SECRET
    assert cli.status("docs")["state"] == "connected"


def test_a_client_keeps_the_proxy_while_a_secret_has_to_be_allowed_again(cli):
    cli.servers(s=keyed())
    store(cli)
    cli("sync", "cursor")
    cli.servers(s=keyed(THERE))
    cli("sync")
    assert "proxy" in json.loads((cli.user_home / ".cursor/mcp.json").read_bytes())["mcpServers"]["s"]["args"]
