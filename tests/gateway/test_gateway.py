import json
import os
import re
import shlex
import signal
import sys
import threading

import pytest

from support.fakes import FORM, events, fake, methods, pids
from support.harness import DEADLINE, is_running, posix_only, wait_until
from support.servers.fake import tool
from support.wire import Wire

OWN = ["file_read", "search", "list_mcp_resources", "list_mcp_resource_templates", "mcp_read_resource"]
OWN += ["mcp_get_prompt", "tool_search", "execute_tools"]


def gateway(cli, *flags, mode="full-access", on_question=None):
    return Wire(cli.start("serve", "--gateway", "--mode", mode, *flags), on_question)


def test_servers_start_only_when_needed_and_the_cache_is_corrected(cli, log):
    options = cli.write(
        cli.root / "options.json", json.dumps({"log": str(log), "tools": [tool("a"), tool("old")]})
    )
    lazy = fake({"disabled_tools": ["hidden"]})
    lazy["args"][1] = str(options)
    odd = [tool("x.y", annotations={"readOnlyHint": "maybe"})]
    cli.servers(s=lazy, odd=fake(tools=odd), dead=fake(exit=1), off=fake({"disabled": True}))
    with gateway(cli) as client:
        safe, *rest = client.names()
        assert (safe[:-8], rest) == ("mcp_odd_x_y_", ["mcp_s_a", "mcp_s_old", *OWN])
        assert client.text(safe, n=None) == '{"n": null}'
    assert "dead: exited with status 1" in client.err
    log.unlink()
    options.write_text(
        json.dumps({"log": str(log), "tools": [tool("a"), tool("new"), tool("hidden")]}), "utf-8"
    )
    with gateway(cli) as client:
        assert client.names("mcp_s_") == ["mcp_s_a", "mcp_s_old"]
        assert not log.exists()
        assert client.call("mcp_s_old")["error"]["code"] == -32602
        wait_until(lambda: client.count("tools/list_changed"), "the notice")
        assert client.names("mcp_s_") == ["mcp_s_a", "mcp_s_new"]
        assert "disabled_tools" in client.text("mcp_s_hidden")
    assert not any(map(is_running, pids(log)))


def test_a_message_that_a_client_cannot_read_costs_no_more_than_itself(cli, web):
    deep = {"content": [], "structuredContent": json.loads('{"a":' * 300 + "1" + "}" * 300)}
    half = {"content": [{"type": "text", "text": "a\ud83db"}]}
    cli.servers(
        half=fake(tools=[tool("t", description="\ud83d")], results={"tools/call": half}),
        deep=fake(results={"tools/call": deep}),
        web={"url": web().url},
    )
    with gateway(cli) as client:
        assert client.names("mcp_half") == ["mcp_half_t"]
        assert client.text("mcp_half_t") == "a?b"
        assert client.call("execute_tools", code='return "😀😀".slice(0, 3)')["isError"] is False
        assert "[too-deep]" in client.text("mcp_deep_echo")
        sending_half = 'await tools.call("mcp_web_echo", {text: "😀".slice(0, 1)})'
        assert "[bad-arguments]" in client.text("execute_tools", code=sending_half)


def test_an_exported_gateway_keeps_its_restrictions(cli):
    cli.servers()
    options = ["--mode", "plan", "--disable", "code_mode", "--config", str(cli.config)]
    exported = cli("export", "cursor", "--gateway", *options).json["mcpServers"]["mcpctl"]
    assert exported["args"] == ["serve", "--gateway", *options]


def test_a_required_server_that_fails_is_fatal(cli):
    cli.servers(db=fake({"required": True}, stderr="no database\n", exit=3))
    result = cli("serve", "--gateway", code=1)
    assert 'the required server "db" failed: exited with status 3' in result.err
    assert "no database" in result.err


def test_an_edit_takes_effect_and_only_changed_servers_reconnect(cli, web, log):
    release = threading.Event()
    slow = web(lambda handler, seen: seen.step == "tools/call" and not release.wait())
    kept = fake(log=log, then_tools=[tool("echo"), tool("grown")])
    cli.servers(kept=kept, slow={"url": slow.url})
    with gateway(cli) as client:
        client.names()
        client.call("mcp_kept_echo")
        wait_until(lambda: "mcp_kept_grown" in client.names(), "the server's own change")
        started, told = pids(log), client.count("tools/list_changed")
        in_flight = client.begin("tools/call", name="mcp_slow_echo", arguments={"a": 1})
        wait_until(lambda: "tools/call" in slow.steps, "the call")

        cli.servers(kept=kept | {"disabled_tools": ["grown"]}, new=fake())
        wait_until(lambda: client.count("tools/list_changed") > told, "the notice")
        assert client.names("mcp_")[:-2] == ["mcp_kept_echo", "mcp_new_echo"]
        release.set()
        assert in_flight.result(DEADLINE)["result"]["content"][0]["text"] == '{"a": 1}'
        wait_until(lambda: "DELETE" in slow.steps[-2:], "the removed server to be closed")

        cli.write(cli.config, "{broken")
        assert client.text("mcp_kept_echo") == "{}"
        cli.write(cli.home / "permissions.toml", '[[rules]]\ntool = "mcp_kept_*"\naction = "deny"')
        assert "your deny rule" in client.text("mcp_kept_echo")
        assert pids(log) == started
    assert "an edit is ignored" in client.err


@posix_only
def test_a_crashed_server_restarts_and_one_that_keeps_crashing_is_backed_off(cli, log):
    cli.servers(s=fake(log=log), bad=fake(exit_on=["tools/call"]))
    with gateway(cli) as client:
        client.names()
        client.call("mcp_s_echo")
        started = pids(log)
        os.kill(started[-1], signal.SIGKILL)
        wait_until(lambda: client.text("mcp_s_echo") == "{}", "the restart")
        assert pids(log)[:-1] == started
        texts = [client.text("mcp_bad_echo") for _ in range(6)]
        assert all("exited with status 4" in text for text in texts[:5])
        assert "[backing-off]" in texts[5]


def test_progress_questions_cancellation_and_helpers_pass_through(cli, log):
    results = {
        "resources/list": {"resources": [{"uri": "a://1", "name": "one", "mimeType": "text/plain"}]},
        "resources/read": {"contents": [{"uri": "a://1", "text": "hi"}]},
    }
    cli.servers(
        hang=fake(progress="working", ignore=["tools/call"], log=log),
        old=fake(ask=FORM),
        new=fake(ask=FORM, protocol="2026-07-28"),
        docs=fake(capabilities={"resources": {}}, results=results),
    )
    answer = {"action": "accept", "content": {"name": "you"}}
    with gateway(cli, on_question=lambda _: answer) as client:
        hanging = client.begin("tools/call", name="mcp_hang_echo", _meta={"progressToken": "mine"})
        wait_until(lambda: client.count("progress"), "progress")
        assert client.notifications[0]["params"] == {
            "progressToken": "mine",
            "progress": 1,
            "total": 4,
            "message": "working",
        }
        assert [json.loads(client.text(f"mcp_{era}_echo")) for era in ("old", "new")] == [answer] * 2
        assert [question["requestedSchema"] for question in client.questions] == [FORM["requestedSchema"]] * 2
        client.send(method="notifications/cancelled", params={"requestId": hanging.id})
        wait_until(lambda: "notifications/cancelled" in methods(log), "the cancellation")
        listed = {
            "server": "docs",
            "uri": "a://1",
            "name": "one",
            "description": None,
            "mime_type": "text/plain",
        }
        assert client.call("list_mcp_resources")["structuredContent"] == {"resources": [listed]}
        assert (
            client.call("read_mcp_resource", server="docs", uri="a://1")["structuredContent"]
            == results["resources/read"]
        )


def test_ask_is_an_elicitation_or_a_refusal_that_says_how_to_allow_it(cli, log):
    cli.servers(s=fake(log=log))
    with gateway(cli, mode="ask") as client:
        assert 'tool = "mcp_s_echo" and action = "allow"' in client.text("mcp_s_echo")
    answers = iter(
        [{"action": "decline"}, *({"action": "accept", "content": {"decision": d}} for d in ("no", "always"))]
    )
    with gateway(cli, mode="ask", on_question=lambda _: next(answers)) as client:
        assert [client.call("mcp_s_echo", a=1).get("isError") for _ in range(4)] == [True, True, None, None]
    assert len(client.questions) == 3
    assert 'Allow "echo" on server "s"?' in client.questions[0]["message"]
    assert methods(log).count("tools/call") == 2
    assert cli("policy", "mcp_s_echo", "--json").json["decision"] == "allow"


@pytest.fixture
def branch_server(cli):
    cli.servers(s=fake(tools=[tool("create_branch"), tool("a" * 40 + "!")]))


def found(client, query, **more):
    return [
        each["name"] for each in client.call("tool_search", query=query, **more)["structuredContent"]["tools"]
    ]


@pytest.mark.usefixtures("branch_server")
def test_with_defer_a_tool_is_found_by_a_search_and_stays_unlisted(cli):
    with gateway(cli, "--defer") as client:
        assert (
            found(client, "branches") == found(client, "^mcp.*_cr", match="regex") == ["mcp_s_create_branch"]
        )
        assert client.names() == ["tool_search", "execute_tools"]


@pytest.mark.usefixtures("branch_server")
def test_a_runaway_pattern_in_a_tool_search_is_stopped(cli):
    with gateway(cli, "--defer") as client:
        assert "ran for over" in client.text("tool_search", query="(a|aa)+b$", match="regex")
        assert client.names() == ["tool_search", "execute_tools"]


@pytest.mark.usefixtures("branch_server")
def test_with_defer_and_no_code_mode_a_tool_is_listed_once_it_is_found(cli):
    with gateway(cli, "--defer", "--disable", "code_mode") as client:
        assert client.names() == ["tool_search"]
        found(client, "branch")
        assert client.names() == ["mcp_s_create_branch", "tool_search"]


@pytest.mark.usefixtures("branch_server")
def test_with_code_mode_off_in_the_settings_its_tool_is_unlisted_but_works(cli):
    cli.write(cli.home / "config.toml", "[features]\ncode_mode = false")
    with gateway(cli) as client:
        assert found(client, "javascript program") == ["execute_tools"]
        assert "execute_tools" not in client.names()
        assert client.call("execute_tools", code="new Array(1e9).fill(1)")["isError"] is True
        assert client.call("execute_tools", code="return 1")["structuredContent"]["body"]["return"] == 1


@pytest.mark.usefixtures("branch_server")
def test_plan_mode_runs_no_program(cli):
    with gateway(cli, mode="plan") as client:
        assert "Plan mode" in client.text("execute_tools", code="return 1")


def test_disabling_an_unknown_feature_is_a_usage_error(cli):
    cli("serve", "--gateway", "--disable", "nothing", code=2)


@posix_only
def test_a_gateway_in_its_own_config_does_not_start_itself(cli):
    cli("export", "codewhale", "--gateway", "--write")
    entry = cli.entries()["mcpctl"]
    assert entry == {"command": cli.program, "args": ["serve", "--gateway"]}
    wrapped = {"command": "sh", "args": ["-c", shlex.join([cli.program, *entry["args"]])]}
    cli.servers(direct=entry | {"required": True}, wrapped=wrapped, s=fake())
    with gateway(cli) as client:
        assert client.names() == ["mcp_s_echo", *OWN]
    assert "wrapped: exited" in client.err


def test_only_mcpctl_on_the_same_file_is_taken_for_the_gateway_itself(cli):
    def mcpctl(*options, **entry):
        return {"command": cli.program, "args": ["serve", "--gateway", *options], **entry}

    other = cli.write(cli.root / "other" / "mcp.json", json.dumps({"servers": {"s": fake()}}))
    lookalike = fake()
    lookalike["args"] += ["serve", "--gateway"]
    own = {
        "equals": mcpctl(f"--config={cli.config}"),
        "relative": mcpctl("--config", "mcp.json", cwd=str(cli.home)),
        "variable": mcpctl("--config", "${userHome}/.codewhale/mcp.json"),
        "module": {"command": sys.executable, "args": ["-m", "mcpctl", "serve", "--gateway"]},
    }
    slow = {"connect_timeout": DEADLINE, "required": True}
    cli.servers(
        lookalike=lookalike,
        file=mcpctl(f"--config={other}", **slow),
        home=mcpctl(env={"CODEWHALE_HOME": str(other.parent)}, **slow),
        **own,
    )
    with gateway(cli) as client:
        echoes = [name for name in client.names() if name.endswith("echo")]
    assert echoes == ["mcp_file_mcp_s_echo", "mcp_home_mcp_s_echo", "mcp_lookalike_echo"]
    assert set(re.findall(r'server "(\w+)" is not started', client.err)) == own.keys()


@posix_only
def test_a_signal_leaves_nothing(cli, log):
    cli.servers(s=fake({"required": True}, log=log, stubborn=True, ignore=["tools/call"]))
    with gateway(cli) as client:
        client.begin("tools/call", name="mcp_s_echo")
        wait_until(lambda: any(event.get("method") == "tools/call" for event in events(log)), "the call")
        client.process.terminate()
        assert client.process.wait(DEADLINE) == 143
    assert not any(map(is_running, pids(log)))


def test_a_tag_limits_the_servers(cli):
    cli.servers(a=fake({"tags": ["work"]}, tools=[tool("t")]), b=fake(tools=[tool("t")]))
    with gateway(cli, "--tag", "work") as client:
        assert client.names() == ["mcp_a_t", *OWN]
        assert "error" in client.call("mcp_b_t")
