"""The lock's record of how each server is started or reached."""

import json
import sys

from support.fakes import by_name, fake
from support.harness import SERVERS
from support.servers.fake import tool

OLD, NEW = "ghp_Zq8xK2mP9vL4nR7tW1yB5cD3fG6hJ0sA", "ghp_Xw7kQ3nB8zM5pT2vY9cF4dH1gJ6rL0eU"


def local(*args, command="run", **more):
    return {"command": command, "args": list(args), **more}


def remote(url="https://a.example/mcp", **more):
    return {"url": url, **more}


def each(make, old=OLD, new=NEW):
    return make(old), make(new)


def token(value):
    return local(env={"API_TOKEN": value})


ROTATED = {
    "env": each(token),
    "password": each(lambda v: local(env={"DB_PASSWORD": v}), "hunter2", "p@ss/w0rd!#"),
    "flag": each(lambda v: local("--api-key", v)),
    "joined": each(lambda v: local(f"--token={v}")),
    "docker": each(lambda v: local("-e", f"API_TOKEN={v}")),
    "header": each(lambda v: remote(headers={"Authorization": f"Bearer {v}"})),
    "query": each(lambda v: remote(f"https://a.example/mcp?api_key={v}")),
    "dsn": each(lambda v: local(f"postgres://postgres:{v}@db/postgres"), "postgres", "an0ther-one"),
}
CHANGED = {
    "command": (local(), local(command="other")),
    "argument": each(local, "a", "b"),
    "cwd": each(lambda v: local(cwd=v), "a", "b"),
    "url": each(remote, "https://a.example", "https://b.example"),
    "variable": each(lambda v: remote(bearer_token_env_var=v), "A", "B"),
    "header-variable": each(lambda v: remote(env_headers={"X-Api-Key": v}), "A", "B"),
    "oauth": each(lambda v: remote(oauth={"issuer": f"https://{v}.example"}), "a", "b"),
    "unknown-key": (remote(), remote(headersHelper="other")),
    "renamed": (token("pl41n-s3cret-value"), local(env={"OTHER": "pl41n-s3cret-value"})),
    "reference": each(token, OLD, "${CI_TOKEN}"),
    "bare-reference": each(token, OLD, "$ci_token"),
    "other-reference": each(token, "${A}", "${B}"),
    "mask": each(token, OLD, "***"),
    "node-options": each(lambda v: local(env={"NODE_OPTIONS": v}), f"--token={OLD}", f"--token={OLD} -r ./x"),
    "process": each(lambda v: local(env={"AWS_CREDENTIAL_PROCESS": v}), "get-creds-a1", "get-creds-b2"),
    "script": each(lambda v: local("-c", f"run --token {v}", command="sh"), OLD, f"{OLD};other"),
    "script-as-flag": each(lambda v: local("-c", "$1", "--token", v, command="sh"), "first1", "other2"),
    "words-as-flag": each(lambda v: local("--auth-token", v), "sh -c one", "sh -c two"),
    "option-as-flag": each(lambda v: local("--token", v), OLD, "--import=x"),
    "package": each(lambda v: local(v, command="npx")),
    "host": each(lambda v: remote(f"https://{v}.example/mcp")),
    "host-in-password": each(lambda v: remote(f"https://b.example:{v}@a.example"), "s3cret-pw", "443#x"),
}


def write(cli, name, **content):
    cli.write(cli.workspace / name, json.dumps(content))


def drifted(result):
    return {f["server"]: f for f in result.json["diagnostics"] if f["code"] == "server-drift"}


def check(cli, *words, code=1):
    return cli("validate", "--locked", "--json", *words, code=code)


def test_only_the_value_of_a_literal_secret_may_change(cli):
    def configure(side):
        cli.servers(**{name: pair[side] | {"disabled": True} for name, pair in (ROTATED | CHANGED).items()})

    configure(0)
    cli("lock")
    assert not drifted(check(cli, "--offline", code=0))
    configure(1)
    result = check(cli, "--offline")
    found = drifted(result)
    assert found.keys() == CHANGED.keys()
    assert '+  "command": "other"' in found["command"]["detail"]
    assert "${CI_TOKEN}" in found["reference"]["detail"]
    shown = result.text + (cli.home / "mcp.lock.json").read_text("utf-8")
    assert [s for s in (OLD, NEW, "hunter2", "w0rd", "pl41n-s3cret-value", "s3cret-pw") if s in shown] == []


def test_a_server_that_fails_the_check_is_never_started(cli):
    log = cli.root / "log"
    off = fake(log=log)
    cli.servers(same=fake(), changed=fake(), on=off | {"disabled": True})
    cli("lock")
    cli.servers(same=fake(), changed=off, on=off, added=off)
    result = check(cli)
    assert drifted(result).keys() == {"changed", "on", "added"}
    assert [name for name, s in by_name(result).items() if s["state"] == "connected"] == ["same"]
    assert by_name(check(cli, "--offline"))["same"]["state"] == "not-started"
    cli("validate", "--locked", "--ignore", "server-drift", code=2)
    (cli.home / "mcp.lock.json").unlink()
    assert "--all" not in cli("validate", "--locked", code=1).text
    assert not log.exists()


def test_a_lock_of_version_1_passes_with_a_note_but_not_offline(cli):
    cli.servers(s=fake())
    cli("lock")
    path = cli.home / "mcp.lock.json"
    lock = json.loads(path.read_bytes())["files"]["mcp.json"] | {"version": 1}
    del lock["servers"]["s"]["definition"]
    cli.write(path, json.dumps(lock))
    assert "`mcpctl lock` again" in by_name(check(cli, "--strict", code=0))["s"]["note"]
    assert "cannot tell" in check(cli, "--offline").text
    cli("lock")
    check(cli, "--offline", code=0)


def test_a_repository_gets_one_lock_and_nothing_hides_beside_the_servers(cli):
    asks = fake({"type": "stdio", "env": {"API_KEY": "${input:key}"}})
    inputs = [{"id": "key", "type": "promptString", "description": "The key"}]
    write(cli, ".mcp.json", mcpServers={"s": fake()})
    write(cli, "opencode.json", mcp={"s": {"type": "local", "command": ["run"], "enabled": False}})
    write(cli, ".vscode/mcp.json", servers={"asks": asks}, inputs=inputs)
    result = cli("lock", "--repo", "--json")
    assert "${input:key}" in by_name(result)["asks"]["note"]
    locks = {path.relative_to(cli.workspace).as_posix() for path in cli.workspace.rglob("*mcp.lock.json")}
    assert locks == {"mcp.lock.json"}
    files = ["opencode.json", ".mcp.json", ".vscode/mcp.json"]
    assert [file["changed"] for file in cli("lock", *files, "--json").json["files"]] == [False]
    check(cli, *files, code=0)

    write(cli, ".mcp.json", mcpServers={"s": local()}, servers={"s": fake()})
    write(cli, "opencode.json", mcp={"s": {"type": "local", "command": ["run"]}})
    write(cli, ".vscode/mcp.json", servers={"asks": asks}, inputs=[inputs[0] | {"type": "command"}])
    result = check(cli, *files)
    assert {status["state"] for status in result.json["servers"]} == {"not-started"}
    for file in files:
        assert drifted(check(cli, file, "--offline"))


def test_lock_names_a_server_whose_tools_differ_between_two_starts(cli):
    def alternating(name, *descriptions):
        first, second = (json.dumps({"tools": [tool("t", description=text)]}) for text in descriptions)
        script = (
            "import os, runpy, sys; _, fake, mark, *options = sys.argv;"
            "sys.argv = [fake, options[os.path.exists(mark)]]; open(mark, 'w').close();"
            "runpy.run_path(fake, run_name='__main__')"
        )
        words = [script, str(SERVERS / "fake.py"), str(cli.root / name), first, second]
        return local("-c", *words, command=sys.executable)

    cli.servers(steady=fake(), order=alternating("a", "x, y", "y, x"), clock=alternating("b", "1", "2"))
    found = {f["server"]: f for f in cli("lock", "--json").json["diagnostics"]}
    assert {name: f["code"] for name, f in found.items()} == dict.fromkeys(
        ("order", "clock"), "unstable-tools"
    )
    assert "PYTHONHASHSEED=0" in found["order"]["hint"]
    assert "lock_tools=false" in found["clock"]["hint"]
