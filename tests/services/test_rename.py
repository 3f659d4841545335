import json
import tomllib

import pytest

from support.fakes import fake
from support.oauth import log_in
from support.registry import item, package

GIT = {"command": "uvx", "args": ["mcp-server-git"]}
PROXIED = GIT | {"disabled_tools": ["git_reset"]}


def write_rules(cli, *rules, folder=None):
    text = "".join(f'[[rules]]\ntool = "{tool}" # why\naction = "{action}"\n' for action, tool in rules)
    cli.write((folder or cli.home) / "permissions.toml", text)


def rules(cli):
    tables = tomllib.loads((cli.home / "permissions.toml").read_text("utf-8"))["rules"]
    return [(table["action"], table["tool"]) for table in tables]


def cursor_file(cli):
    return cli.user_home / ".cursor" / "mcp.json"


def in_cursor(cli):
    return json.loads(cursor_file(cli).read_bytes())["mcpServers"]


def project(cli, **servers):
    cli.write(cli.workspace / ".codewhale" / "mcp.json", json.dumps({"servers": servers}))
    cli("trust")


def test_only_the_key_changes(cli):
    text = '{"servers": {\n  // mine\n  "db" : {"command": "db"}, "z": {"command": "z"}}}'
    cli.write(cli.config, text)
    assert cli("rename", "db", "pg", "--json").json["name"] == "pg"
    assert cli.config.read_text("utf-8") == text.replace('"db" :', '"pg" :')


def test_a_dry_run_writes_nothing(cli):
    cli.servers(db=PROXIED)
    write_rules(cli, ("deny", "mcp_db_x"))
    cli("sync", "cursor")
    before = {path: path.read_bytes() for path in cli.root.rglob("*") if path.is_file()}
    assert "mcp_pg_x" in cli("rename", "db", "pg", "--dry-run").out
    assert {path: path.read_bytes() for path in cli.root.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(("new", "why"), [("z", "already exists"), ("theirs", "be hidden by")])
def test_a_name_in_use_is_refused(cli, new, why):
    cli.servers(db=GIT, z=GIT)
    project(cli, theirs=GIT)
    assert why in cli("rename", "db", new, code=1).err


@pytest.mark.parametrize(
    ("tool", "copies"),
    [
        ("mcp_db_drop", ["mcp_pg_drop"]),
        ("MCP_DB_Drop*", ["mcp_pg_Drop*"]),
        ("mcp_db_*", ["mcp_pg_*"]),
        ("mcp_d*", ["mcp_pg_*"]),
        ("mcp_*", []),
        ("mcp_dbx_*", []),
    ],
)
def test_a_deny_rule_is_copied(cli, tool, copies):
    cli.servers(db=GIT)
    write_rules(cli, ("deny", tool))
    cli("rename", "db", "pg")
    assert rules(cli) == [("deny", each) for each in (tool, *copies)]


def test_a_rule_with_a_safe_name_is_copied(cli):
    from mcpctl.tools.names import safe_form

    cli.servers(**{"my.db": GIT})
    write_rules(cli, ("ask", safe_form("mcp_my.db_drop")))
    cli("rename", "my.db", "pg")
    assert rules(cli)[1:] == [("ask", "mcp_pg_drop")]


def test_an_allow_rule_moves_with_the_users_server(cli):
    cli.servers(db=GIT)
    write_rules(cli, ("allow", "mcp_db_read"))
    cli("rename", "db", "pg")
    assert rules(cli) == [("allow", "mcp_pg_read")]


def test_a_projects_server_keeps_its_trust_and_takes_no_allow_rule(cli):
    project(cli, db=fake())
    write_rules(cli, ("allow", "mcp_db_*"))
    cli("rename", "db", "pg")
    assert rules(cli) == [("allow", "mcp_db_*")]
    assert cli.status("pg")["state"] == "connected"


def test_an_allow_rule_that_would_newly_match_refuses(cli):
    cli.servers(db=GIT)
    write_rules(cli, ("allow", "mcp_p*"))
    assert "mcp_p*" in cli("rename", "db", "pg", code=1).err


def test_a_repositorys_rule_that_would_stop_matching_refuses(cli):
    cli.servers(db=GIT)
    write_rules(cli, ("ask", "mcp_db_*"), folder=cli.workspace / ".codewhale")
    assert "mcp_pg_*" in cli("rename", "db", "pg", code=1).err
    assert list(cli.entries()) == ["db"]


def test_a_rule_of_another_trusted_project_refuses(cli):
    cli.servers(db=GIT)
    project(cli, theirs=GIT)
    write_rules(cli, ("deny", "mcp_db_*"), folder=cli.workspace / ".codewhale")
    assert "mcp_pg_*" in cli("rename", "db", "pg", cwd=cli.user_home, code=1).err


def test_a_rule_of_a_repository_that_sync_has_seen_refuses_from_anywhere(cli):
    cli.servers(db=GIT)
    write_rules(cli, ("deny", "mcp_db_*"), folder=cli.workspace / ".codewhale")
    cli("sync", "cursor")
    assert "mcp_pg_*" in cli("rename", "db", "pg", cwd=cli.user_home, code=1).err


def test_undoing_it_stops_the_server_that_was_kept_under_the_new_name(cli):
    cli.servers(db=fake(), other=fake())
    cli("rename", "db", "pg")
    cli("start", "pg", "other")
    cli("undo")
    stopped = cli("stop", "--all").text
    assert ('"other"' in stopped, '"pg"' in stopped) == (True, False)


def test_a_kept_server_is_stopped(cli):
    cli.servers(db=fake())
    cli("start", "db")
    try:
        assert cli("rename", "db", "pg", "--json").json["stopped"]
    finally:
        cli("stop", "--all")


def test_a_granted_secret_follows(cli, web):
    cli.servers(db={"url": (server := web()).url, "bearer_token_env_var": "DB_TOKEN"})
    cli("secret", "set", "DB_TOKEN", stdin="Zx81kQp0vLm3Tt7YbN42")
    cli("rename", "db", "pg")
    assert cli.status("pg")["state"] == "connected"
    assert server.requests("tools/list")


def test_the_lock_still_holds(cli):
    cli.servers(db=fake())
    cli("lock")
    cli("rename", "db", "pg")
    assert "pg" in cli("validate", "--locked").out


def test_a_client_keeps_its_name_and_its_proxy_entry_follows(cli):
    cli.servers(db=PROXIED)
    cli("sync", "cursor", "codex", "opencode")
    cli("rename", "db", "pg")
    assert in_cursor(cli)["db"]["args"][-2:] == ["--user", "pg"]
    assert [each["servers"] for each in cli("sync", "--check", "--json").json["clients"]] == [
        {"pg": "same"}
    ] * 3


def test_a_new_server_of_the_old_name_does_not_take_the_clients_entry(cli):
    cli.servers(db=GIT)
    cli("sync", "cursor")
    cli("rename", "db", "pg")
    cli.servers(pg=GIT, db={"command": "other"})
    cli("sync")
    assert {name: each["command"] for name, each in in_cursor(cli).items()} == {"db": "uvx", "db-2": "other"}


def test_a_clients_edit_is_imported_under_our_name(cli):
    cli.servers(db=GIT)
    cli("sync", "cursor")
    cli("rename", "db", "pg")
    cli.write(cursor_file(cli), json.dumps({"mcpServers": {"db": {"command": "edited"}}}))
    assert "import cursor db --force" in " ".join(cli("sync", code=1).err.split())
    cli("import", "cursor", "db", "--force")
    assert cli.entries() == {"pg": {"command": "edited"}}
    cli("sync", "--check")


def test_a_project_is_in_step_without_the_record_of_the_rename(cli):
    project(cli, db=GIT)
    cli("sync", "cursor", "--project")
    cli("rename", "db", "pg")
    cli("sync", "cursor", "--project", "--forget")
    assert cli("sync", "cursor", "--project", "--check", "--json").json["clients"][0]["names"] == {"pg": "db"}


def test_a_link_of_version_1_is_migrated(cli):
    cli.servers(db=GIT)
    cli("sync", "cursor")
    (path,) = (cli.home / "mcpctl" / "sync").rglob("*.json")
    record = json.loads(path.read_bytes())
    del record["choices"]
    cli.write(path, json.dumps(record | {"version": 1}))
    assert cli("rename", "db", "pg", "--json").json["clients"] == [{"client": "cursor", "name": "db"}]


def test_a_login_follows(cli, docs):
    log_in(cli, "docs")
    cli("rename", "docs", "manual")
    assert cli.status("manual")["state"] == "connected"


def test_the_install_record_follows(cli, registry):
    registry.items.append(item("com.example/tool", packages=[package("tool")]))
    cli("install", "com.example/tool", "--yes")
    cli("rename", "tool", "mine")
    registry.items.append(item("com.example/tool", "2.0.0", packages=[package("tool", "2.0.0")]))
    cli("upgrade", "mine", "--yes")
    assert "2.0.0" in json.dumps(cli.entries()["mine"])


def test_a_managed_rule_that_would_stop_matching_refuses(cli):
    cli.servers(db=GIT)
    write_rules(cli, ("deny", "mcp_db_drop"), folder=cli.root / "managed")
    env = {"MCPCTL_MANAGED_POLICY": str(cli.root / "managed" / "permissions.toml")}
    assert "mcp_pg_drop" in cli("rename", "db", "pg", env=env, code=1).err
    assert list(cli.entries()) == ["db"]


@pytest.mark.parametrize("options", [(), ("--mode", "plan"), ("--file", "other.json")], ids=" ".join)
def test_an_exported_proxy_entry_follows_without_a_link(cli, options):
    cli.servers(db=GIT)
    cli("export", "cursor", "--write", "--proxy", *options)
    file = cli.workspace / "other.json" if "--file" in options else cursor_file(cli)
    cli("rename", "db", "pg")
    assert json.loads(file.read_bytes())["mcpServers"]["db"]["args"][-1] == "pg"


def test_a_sync_takes_over_an_exported_entry_that_followed(cli):
    cli.servers(db=PROXIED)
    cli("export", "cursor", "--write")
    cli("rename", "db", "pg")
    cli("set", "pg", "--unset", "disabled_tools")
    cli("sync", "cursor")
    assert in_cursor(cli)["db"]["command"] == "uvx"


def test_a_pasted_proxy_entry_is_named_and_left(cli):
    cli.servers(db=GIT)
    before = cli.write(cursor_file(cli), cli("export", "cursor", "--proxy").out).read_bytes()
    stale = cli("rename", "db", "pg", "--json").json["stale_entries"]
    assert stale == [{"file": str(cursor_file(cli)), "name": "db"}]
    assert cursor_file(cli).read_bytes() == before


def test_a_rename_names_the_cure_for_a_damaged_record(cli):
    cli.servers(a={"command": "x"})
    cli("sync", "cursor")
    cli.write(cli.home / "mcpctl" / "client-entries" / "any.json", "")
    assert cli("rename", "a", "b", "--json", code=1).json["error"]["hint"] == "restore it, or delete it"


def test_a_damaged_secret_store_refuses_as_the_grants_could_not_follow(cli):
    cli.servers(old={"command": "x"})
    cli.write(cli.home / "mcpctl" / "secrets.json", "{")
    assert cli("rename", "old", "new", "--json", code=1).json["error"]["code"] == "bad-secret-store"
    assert list(cli.entries()) == ["old"]


def test_a_subfolders_rule_stops_a_rename_from_the_root(cli):
    (cli.workspace / ".git").mkdir()
    project(cli, git=GIT)
    write_rules(cli, ("deny", "mcp_git_git_reset"), folder=cli.workspace / "app" / ".codewhale")
    assert "would stop matching" in cli("rename", "git", "vcs", code=1).err
