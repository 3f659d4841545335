import asyncio
import json
import os
import random

import pytest

from mcpctl.base.paths import Paths
from mcpctl.config.load import load
from mcpctl.policy.gate import Gate, RefusedError, Row, Subject
from mcpctl.tools import names
from support.fakes import always, codes, fake, methods
from support.harness import posix_only
from support.servers.fake import tool
from support.terminal import Terminal


def rules(*tables):
    return "".join(
        "[[rules]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items()) for table in tables
    )


def rule(action, name="mcp_s_echo", **more):
    return {"tool": name, "action": action, **more}


@pytest.fixture
def files(cli, log):
    cli.servers(s=fake(log=log, tools=[tool("echo", annotations={"readOnlyHint": True})]))
    cli.env["MCPCTL_MANAGED_POLICY"] = str(cli.write(cli.root / "managed.toml", ""))
    return {
        "user": cli.home / "permissions.toml",
        "repository": cli.workspace / ".codewhale" / "permissions.toml",
        "managed": cli.root / "managed.toml",
    }


def verdict(cli, *args, name="mcp_s_echo", **options):
    decided = cli("policy", name, "--json", *args, **options).json
    return f"{decided['decision']} {decided['row']}"


@pytest.mark.parametrize(
    ("written", "plan", "ask", "full_access"),
    [
        ({"user": [rule("allow"), rule("deny", "MCP_S_*")]}, "deny 1", "deny 1", "deny 1"),
        ({"managed": [rule("ask")], "user": [rule("allow")]}, "deny 2", "ask 3", "ask 3"),
        ({"repository": [{"tool": "*"}]}, "deny 2", "ask 3", "ask 3"),
        ({"user": [rule("allow"), rule("ask")]}, "deny 2", "ask 4", "allow 4"),
        ({"user": [rule("allow", "mcp_s_*")]}, "deny 2", "allow 6", "allow 6"),
        ({"user": [rule("allow", path="x")], "repository": [rule("allow")]}, "deny 2", "ask 7", "allow 6"),
    ],
)
def test_the_rows_in_each_mode(cli, files, log, written, plan, ask, full_access):
    for source, tables in written.items():
        cli.write(files[source], rules(*tables))
    assert [verdict(cli, "--mode", mode) for mode in ("plan", "ask", "full-access")] == [
        plan,
        ask,
        full_access,
    ]
    assert not log.exists()


def test_reading_runs_in_plan_mode_unless_a_rule_names_it(cli, files):
    assert verdict(cli, "--mode", "plan", name="file_read") == "allow 5"
    cli.write(files["user"], rules(rule("deny", "read_mcp_resource"), rule("deny", "list_mcp_*")))
    for command in (["read", "s", "a://1"], ["resources"], ["prompts"]):
        assert "[refused]" in cli(*command, code=1).err


def test_filters_refuse_and_only_the_users_own_file_can_allow(cli):
    cli.servers(s=fake({"always_allow_tools": ["echo", "off"], "disabled_tools": ["off"]}))
    assert verdict(cli) == "allow 6"
    assert (
        verdict(cli, "--config", cli.write(cli.root / "copy.json", cli.config.read_text("utf-8"))) == "ask 7"
    )
    assert f'disabled_tools of "s" in {cli.shown("mcp.json")}' in cli("call", "mcp_s_off", code=1).err


def test_what_call_and_yes_answer(cli, files, log):
    cli.write(files["user"], rules(rule("ask")))
    assert "--yes" in cli("call", "s", "echo", code=1).err
    cli.write(files["repository"], rules(rule("ask")))
    refusal = cli("call", "s", "echo", "--yes", "--mode", "full-access", code=1).err
    assert f'the repository ask rule "mcp_s_echo" (number 1 in .codewhale{os.sep}permissions.toml)' in refusal
    assert "tools/call" not in methods(log)
    files["repository"].unlink()
    cli("call", "s", "echo", "--yes")
    log.unlink()
    cli.write(files["user"], rules(rule("deny")))
    assert "your deny rule" in cli("call", "mcp_s_echo", "--yes", code=1).err
    assert not log.exists()


@posix_only
@pytest.mark.parametrize(("answer", "code"), [("o", 0), ("", 1), ("a", 1)])
def test_the_prompt_shows_the_call_and_offers_no_always_above_row_7(cli, files, log, answer, code):
    cli.write(files["repository"], rules(rule("ask")))
    with Terminal(cli, "call", "s", "echo", "path=/etc", "token=s3cret-value") as terminal:
        for shown in ("server     s", "tool       echo", '"path": "/etc"', '"token": "***"', "[o]nce, [N]o:"):
            terminal.expect(shown)
        terminal.type(answer)
        assert terminal.finish() == code
    assert ("tools/call" in methods(log)) is (code == 0)


@pytest.mark.parametrize(
    "text", ["[[rules]", '[[rules]]\ntool = "x"\nacton = "deny"', '[[rule]]\ntool = "x"', None]
)
def test_a_rules_file_that_cannot_be_used_refuses_everything(cli, files, text):
    files["managed"].write_text(text, "utf-8") if text else files["managed"].unlink()
    assert verdict(cli, "--mode", "full-access", name="search") == "deny 1"
    assert "managed.toml" in cli("call", "s", "echo", code=1).err


def test_repository_rules_come_from_both_folders_up_to_their_git_roots(cli, files):
    deny = rules(rule("deny"))
    deep = cli.workspace / "a" / "b"
    deep.mkdir(parents=True)
    cli.write(files["repository"], deny)
    assert verdict(cli, cwd=deep) == "ask 7"
    (cli.workspace / ".git").mkdir()
    assert (
        verdict(cli, "-w", cli.user_home, cwd=deep) == verdict(cli, "-w", deep, cwd=cli.user_home) == "deny 1"
    )

    (cli.user_home / ".git").mkdir()
    cli.write(files["user"], rules(rule("ask"), rule("deny", workspace=str(cli.root / "elsewhere"))))
    assert verdict(cli, cwd=cli.home) == "ask 4"


def test_the_mode_comes_from_the_flag_then_the_settings_within_what_is_managed(cli, files):
    settings, managed = cli.home / "config.toml", cli.root / "managed_config.toml"
    for word, expected in {
        "auto": "ask 7",
        "accept-edits": "ask 7",
        "yolo": "allow 6",
        "never": "deny 7",
    }.items():
        cli.write(settings, f'approval_policy = "{word}"')
        assert verdict(cli) == expected
    assert f"approval_policy in {cli.shown('config.toml')}" in cli("call", "s", "echo", "--yes", code=1).err
    assert verdict(cli, "--mode", "full-access") == "allow 6"

    env = {"CODEWHALE_MANAGED_CONFIG_PATH": str(cli.write(managed, 'approval_policy = "on-request"'))}
    assert verdict(cli, "--mode", "full-access", env=env) == "ask 7"
    assert verdict(cli, "--mode", "plan", env=env) == "deny 2"
    env = {
        "CODEWHALE_REQUIREMENTS_PATH": str(cli.write(managed, 'allowed_approval_policies = ["on-request"]'))
    }
    assert (
        "allowed_approval_policies" in cli("call", "s", "echo", "--mode", "full-access", env=env, code=1).err
    )


def test_a_denied_host_is_never_contacted(cli, web):
    denied = web()
    elsewhere = denied.origin.replace("127.0.0.1", "localhost")
    luring = web(always(401, WWW_Authenticate=f'Bearer resource_metadata="{elsewhere}/metadata"'))
    cli.servers(s={"url": f"{elsewhere.upper().replace('HTTP', 'http')}/mcp"}, luring={"url": luring.url})
    cli.write(cli.home / "config.toml", '[network]\ndefault = "allow"\ndeny = ["localhost"]')
    assert codes(cli("connect", "--json", code=1)) == {"s": "network-denied", "luring": "auth-required"}
    for command in (["call", "s", "echo"], ["login", "s"], ["login", "luring"]):
        assert f"denied by [network] in {cli.shown('config.toml')}" in cli(*command, code=1).err
    assert denied.seen == []
    cli.write(cli.home / "config.toml", '[network]\nallow = ["localhost"]')
    assert codes(cli("connect", "--json", code=1)) == {"s": None, "luring": "network-denied"}


def test_nothing_gets_past_a_deny_or_past_an_ask_that_is_not_the_users(cli, files, monkeypatch):
    rng = random.Random(0)
    for name, value in cli.env.items():
        monkeypatch.setenv(name, value)
    for name in ("CODEWHALE_HOME", "CODEWHALE_MCP_CONFIG", "DEEPSEEK_MCP_CONFIG", "CODEWHALE_CONFIG_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(cli.workspace)

    async def nobody(*_):
        return None

    for _ in range(300):
        server, own = (
            rng.choice(["s", "my.db", "中文", "S_x"]),
            rng.choice(["echo", "a b", "Drop*", "x" * 70]),
        )
        cli.servers(**{server: fake({"always_allow_tools": [own]})})
        cli.write(cli.home / "config.toml", f'approval_policy = "{rng.choice(["yolo", "auto", "never"])}"')
        full = f"mcp_{server}_{own}"
        spelling = rng.choice([full, names.safe_form(full)])
        pattern = rng.choice([spelling, spelling.upper(), spelling[: rng.randrange(8)] + "*"])
        source, action = rng.choice(
            [(s, "deny") for s in files] + [("repository", "ask"), ("managed", "ask")]
        )
        conditions = rng.choice([{}, {"path": "x"}, {"workspace": str(cli.workspace)}])
        for name, file in files.items():
            tables = [rule("allow", rng.choice(["*", full])) for _ in range(rng.randrange(3))]
            tables += [rule(action, pattern, **conditions)] if name == source else []
            cli.write(file, rules(*rng.sample(tables, len(tables))))
        paths = Paths.find(
            workspace=rng.choice([None, cli.user_home]), config=rng.choice([None, cli.root / "x.toml"])
        )
        config = load(paths)
        gate = Gate.load(
            config, rng.choice([None, "ask", "full-access"]), allowed=["*"], preapproved=list(Row)
        )
        with pytest.raises(RefusedError) as refusal:
            asyncio.run(gate.admit(Subject.of_tool(config.server(server), own), {}, nobody))
        assert (refusal.value.decision.row, refusal.value.decision.file) == (
            {"deny": 1, "ask": 3}[action],
            files[source],
        )


def test_no_spelling_on_the_command_line_gets_past_a_deny(cli, log):
    cli.servers(**{"my.db": fake(log=log)})
    safe = names.safe_form("mcp_my.db_echo")
    cli("call", safe)
    log.unlink()
    for denied in ("mcp_my.db_echo", safe):
        cli.write(cli.home / "permissions.toml", rules(rule("deny", denied)))
        for spelling in (["mcp_my.db_echo"], [safe], ["my.db", "echo"], ["my.db", "ECHO"]):
            error = cli("call", *spelling, "--yes", "--mode", "full-access", "--json", code=1).json["error"]
            # A safe name holds a hash of the exact spelling, so it does not cover "ECHO", which is no tool.
            assert error["code"] == ("unknown-tool" if denied == safe and "ECHO" in spelling else "refused")
    assert "tools/call" not in methods(log)


def test_other_files_cannot_be_named_to_shed_a_repositorys_or_an_administrators_rule(cli, files):
    cli.write(files["repository"], rules(rule("ask")))
    (cli.workspace / ".git").mkdir()
    assert (
        verdict(cli, "--config", cli.config, env={"CODEWHALE_HOME": str(files["repository"].parent)})
        == "ask 3"
    )
    cli.write(cli.home / "config.toml", 'managed_config_path = "admin.toml"')
    cli.write(cli.home / "admin.toml", 'approval_policy = "never"')
    assert verdict(cli, "--config", cli.write(cli.root / "empty.toml", "")) == "deny 3"


def test_no_hint_suggests_a_policy_that_codewhale_refuses(cli):
    cli.servers(s={"command": "x"})
    cli.write(cli.home / "config.toml", 'approval_policy = "always"')
    assert cli("policy", "s", "echo", "--json", code=1).json["error"]["hint"] == (
        'use approval_policy = "on-request" or approval_policy = "never" or --mode full-access'
    )
    cli.write(cli.home / "config.toml", 'approval_policy = "full-access"')
    assert cli("policy", "s", "echo", "--json").json["decision"] == "allow"
