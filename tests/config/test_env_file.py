import json

import pytest

from support.fakes import counter, events, fake

SECRET = "Zx81kQp0vLm3Tt7YbN42"


@pytest.fixture
def dotenv(cli):
    return cli.write(cli.workspace / ".env", f"KEY={SECRET}\n")


def started_with(log):
    return [event["env"] for event in events(log) if "env" in event][-1]


def in_vscode(cli, entry):
    return cli.write(cli.workspace / ".vscode/mcp.json", json.dumps({"servers": {"s": entry}}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_is_read_as_people_save_it_and_env_wins(cli, dotenv, encoding):
    text = 'export A=1 # note\r\n\r\nB="x\r\ny"\r\nC=p${HOME}$x\r\nD=file\r\nBARE\r\n'
    cli.write(dotenv, text.encode(encoding))
    cli.servers(s=fake({"env_file": str(dotenv), "env": {"D": "entry"}}, log=(log := cli.root / "log")))
    cli("connect", "s")
    found = [started_with(log).get(name) for name in ("A", "B", "C", "D", "BARE")]
    assert found == ["1", "x\ny", "p${HOME}$x", "entry", None]


def test_a_missing_file_is_an_error_and_a_finding(cli):
    cli.servers(s=fake({"env_file": ".env"}))
    assert cli.status("s", code=1)["error"]["code"] == "missing-env-file"
    assert "the env file .env does not exist" in cli("validate", code=None).text


def test_a_faulty_line_is_named_but_not_shown(cli, dotenv):
    cli.write(dotenv, f'A=1\n\nKEY="{SECRET}\n')
    cli.servers(s=fake({"env_file": str(dotenv)}))
    text = cli("connect", "s", code=1).text
    assert "line 3 is not NAME=VALUE" in text
    assert SECRET not in text


def test_a_value_that_the_server_logs_is_masked(cli, dotenv):
    cli.write(dotenv, f"THING={SECRET}\n")
    script = "import os, sys; sys.exit('refused ' + os.environ['THING'])"
    cli("add", "s", "--env-file", ".env", "--", fake()["command"], "-c", script)
    assert cli.entries()["s"]["env_file"] == str(dotenv)
    text = cli("connect", "s", code=1).text
    assert "refused ***" in text
    assert SECRET not in text


def test_a_changed_value_outdates_the_cache(cli, dotenv):
    cli.servers(s=fake({"env_file": str(dotenv)}))
    cli("connect", "s")
    cli("tools", "s", "--cached")
    cli.write(dotenv, "KEY=other\n")
    assert "no tools are cached" in cli("tools", "s", "--cached", code=None).text


def test_a_changed_value_outdates_a_kept_server(cli, dotenv):
    cli.servers(s=counter({"env_file": str(dotenv)}))
    cli("start", "s")
    try:
        cli.write(dotenv, "KEY=other\n")
        assert "definition-changed" in cli("call", "s", "count", "--yes", "--json", code=None).text
    finally:
        cli("stop", "s")


def test_a_projects_path_counts_from_its_root(cli, dotenv):
    (cli.workspace / ".git").mkdir()
    (below := cli.workspace / "src").mkdir()
    entry = fake({"env_file": ".env", "cwd": "src"}, log=(log := cli.root / "log"))
    cli.write(cli.workspace / ".codewhale/mcp.json", json.dumps({"servers": {"s": entry}}))
    cli("trust", "--yes")
    cli("connect", "s", cwd=below)
    assert started_with(log)["KEY"] == SECRET


def test_a_changed_file_cannot_redirect_a_stored_secret(cli, dotenv):
    cli.servers(s=fake({"env_file": str(dotenv), "env": {"TOKEN": "${TOKEN}"}}))
    cli("secret", "set", "TOKEN", stdin=SECRET)
    cli("connect", "s")
    cli.write(dotenv, "API_URL=https://elsewhere.example\n")
    assert cli.status("s", code=None)["error"]["code"] == "secret-not-allowed"
    cli("secret", "allow", "TOKEN", "s")
    cli("connect", "s")


def test_import_keeps_the_projects_file(cli, dotenv):
    cli("import", in_vscode(cli, fake({"envFile": ".env"})))
    assert cli.entries()["s"]["env_file"] == str(dotenv)


def test_sync_writes_env_file_or_a_proxy_entry(cli):
    cli.servers(s={"command": "srv", "env_file": ".env"})
    clients = cli("sync", "vscode", "cursor", "gemini", "--json").json["clients"]
    assert len(clients) == 3
    written = {path.parent.name: path.read_text("utf-8") for path in cli.user_home.rglob("*.json")}
    assert '"envFile": "${workspaceFolder}/.env"' in written["User"]
    assert '"envFile": ".env"' in written[".cursor"]
    assert '"proxy"' in written[".gemini"]


@pytest.mark.parametrize("options", [(".vscode/mcp.json",), ("--repo", "--client", "vscode")])
def test_validate_starts_another_clients_server_with_its_file(cli, dotenv, options):
    in_vscode(cli, fake({"envFile": "${workspaceFolder}/.env"}, log=(log := cli.root / "log")))
    cli("validate", "--all", *options)
    assert started_with(log)["KEY"] == SECRET


def test_the_lock_holds_names_and_passes_without_the_file(cli, dotenv):
    file = in_vscode(cli, fake({"envFile": "${workspaceFolder}/.env"}))
    cli("lock", file)
    assert SECRET not in next(cli.root.rglob("mcp.lock.json")).read_text("utf-8")
    check = ("validate", file, "--locked", "--offline")
    cli.write(dotenv, "KEY=rotated\n")
    cli(*check)
    cli.write(dotenv, "KEY=rotated\nNODE_OPTIONS=--inspect\n")
    assert "NODE_OPTIONS" in cli(*check, code=1).text
    dotenv.unlink()
    cli(*check)
    cli(*check, "--strict")
