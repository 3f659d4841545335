import json
import os
import signal
import socket
import stat
import sys

import psutil
import pytest

from support.fakes import FORM, HANG, counter, fake, methods, on, pids, sent
from support.harness import DEADLINE, is_running, posix_only, wait_until
from support.oauth import log_in

SECRET = "Zx81kQp0vLm3Tt7YbN42"


def count(cli, *args, **options):
    return json.loads(cli("call", "s", "count", *args, **options).out)["count"]


def start(cli, *args, **options):
    (started,) = cli("start", "s", "--json", *args, **options).json["servers"]
    return started


def is_kept(cli, **options):
    return cli("list", "--json", **options).json["servers"][0]["running"]


def test_a_started_server_keeps_its_state_until_it_is_stopped(cli, log):
    cli.servers(s=counter(log=log))
    holder = start(cli)["pid"]
    assert (count(cli), is_kept(cli)) == (1, True)
    assert count(cli) == 2
    assert cli("stop", "s", "--json").json == {"stopped": ["s"]}
    assert not any(map(is_running, [holder, *pids(log)]))
    assert cli("call", "s", "count").err == ""
    assert (count(cli), is_kept(cli)) == (1, False)


def test_every_command_in_its_folder_uses_the_started_server(cli, log):
    cli.servers(s=counter(log=log))
    start(cli)
    assert count(cli) == 1
    assert count(cli) == 2
    assert json.loads(cli("read", "s", "a://b").out)["count"] == 3
    program = 'return await tools.call("mcp_s_count", {})'
    assert '\\"count\\": 4' in cli("run", "-", "--allow", "mcp_*", "--json", stdin=program).out
    assert "kept running" in cli("tools").err
    assert start(cli)["result"] == "running"
    assert len(pids(log)) == 1


def test_plan_mode_holds_for_a_started_server(cli, log):
    cli.servers(s=counter(log=log))
    start(cli)
    cli("call", "s", "count", "--mode", "plan", code=1)
    assert len(pids(log)) == 1


def test_validate_checks_a_new_process_and_not_the_started_one(cli, log):
    cli.servers(s=counter(log=log))
    holder = start(cli)["pid"]
    cli("validate", "--all")
    assert len(pids(log)) == 2
    assert cli("stop", "s", "--json").json == {"stopped": ["s"]}
    assert not any(map(is_running, [holder, *pids(log)]))


def test_keep_alive_holds_only_for_a_call_in_the_users_own_file(cli, log):
    cli.servers(s=counter({"keep_alive": True}, log=log))
    copy = cli.write(cli.root / "other.json", cli.config.read_bytes())
    cli("tools")
    cli("call", "s", "count", "--config", copy)
    assert not any(map(is_running, pids(log)))
    assert [count(cli), count(cli)] == [1, 2]
    cli("import", copy, "--name", "t")
    assert "keep_alive" not in cli.entries()["t"]


def test_each_label_has_its_own(cli):
    cli.servers(s=counter({"keep_alive": True}))
    a, b = {"MCPCTL_SESSION": "a"}, {"MCPCTL_SESSION": "../b"}
    assert [count(cli, env=a), count(cli, env=b), count(cli, env=a)] == [1, 1, 2]
    cli("stop", "--all", env=a)
    assert (is_kept(cli), is_kept(cli, env=a), is_kept(cli, env=b)) == (False, False, True)
    assert cli("stop", "--all", "--json").json == {"stopped": ["s"]}


def test_a_stored_secret_that_it_repeats_is_masked_by_the_command_too(cli):
    cli.servers(s=counter({"env": {"KEY": "${KEY}"}}))
    cli("secret", "set", "KEY", stdin=SECRET)
    start(cli)
    done = cli("call", "s", "count", "--trace", "-")
    assert json.loads(done.out)["key"] == SECRET
    assert "tools/call" in done.err
    assert SECRET not in done.err


@pytest.fixture
def runs(cli):
    """Configures a server whose key comes from a command. Gives a file that gains an "x" at each run of it."""
    cli.servers(s=counter({"env": {"KEY": "${KEY}"}}))
    runs = cli.root / "runs"
    program = f"open({str(runs)!r}, 'a').write('x'); print('Zx81' + 'kQp0vLm3Tt7YbN42')"
    cli("secret", "set", "KEY", "--", sys.executable, "-c", program)
    return runs


@pytest.mark.usefixtures("runs")
def test_a_started_servers_secret_is_in_no_file_and_not_visible_on_its_daemon(cli):
    holder = psutil.Process(start(cli)["pid"])
    assert json.loads(cli("call", "s", "count").out)["key"] == SECRET
    assert SECRET not in str([holder.cmdline(), holder.environ()])
    assert not [
        path for path in cli.home.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()
    ]


def test_a_changed_definition_is_said_and_runs_no_secrets_command(cli, runs):
    start(cli)
    assert count(cli) == 1
    cli("set", "s", "execute_timeout=99", "disabled_tools=other")
    assert count(cli) == 2
    assert "definition-changed" in cli("call", "s", "count", env={"KEY": "other"}, code=1).err
    cli("set", "s", "env.A=b")
    assert "`mcpctl start s`" in cli("call", "s", "count", code=1).err
    assert runs.read_text("utf-8") == "x"
    assert (start(cli)["result"], count(cli)) == ("restarted", 1)


@pytest.mark.parametrize("words", ["remove s", "disable s", "untrust", "secret set KEY", "secret remove KEY"])
def test_an_edit_that_withdraws_a_server_stops_it(cli, log, words):
    entry = counter({"env": {"KEY": "${KEY}"}}, log=log)
    cli.write(cli.workspace / ".codewhale/mcp.json", json.dumps({"servers": {"s": entry}}))
    cli("trust")
    cli("secret", "set", "KEY", stdin=SECRET)
    cli("secret", "allow", "KEY", "s")
    holder = start(cli, env={"MCPCTL_SESSION": "agent"})["pid"]
    cli(*words.split(), stdin="new-value")
    assert not any(map(is_running, [holder, *pids(log)]))


def test_a_remote_server_keeps_its_session_and_login_until_logout(cli, docs):
    log_in(cli, "docs")
    cli("start", "docs")
    before = docs.steps.count("initialize")
    cli("call", "docs", "echo")
    cli("call", "docs", "echo")
    assert docs.steps.count("initialize") == before
    cli("logout", "docs")
    assert not is_kept(cli)
    assert "`mcpctl login docs`" in cli("start", "docs", code=1).err


def test_a_forgotten_session_is_said(cli, web):
    server = web(on("tools/call", lambda handler, _: handler.answer(404), times=1))
    cli.servers(s={"url": server.url})
    start(cli)
    assert "state is lost: the server has forgotten its session" in cli("call", "s", "echo").err


@posix_only
def test_a_forgotten_session_is_said_to_a_command_that_reads_only_after_the_holder_has_gone(cli, web):
    def forget(handler, _):
        call.send_signal(signal.SIGSTOP)
        handler.answer(404)

    cli.servers(s={"url": web(on("tools/call", forget, times=1)).url})
    holder = start(cli)["pid"]
    with cli.start("call", "s", "echo") as call:
        try:
            wait_until(lambda: not is_running(holder), "the holder's end")
        finally:
            call.send_signal(signal.SIGCONT)
        assert b"the server has forgotten its session" in call.communicate(timeout=DEADLINE)[1]
    assert call.returncode == 0


@pytest.mark.parametrize("protocol", ["2025-11-25", "2026-07-28"])
def test_questions_progress_and_stderr_reach_the_calling_command(cli, protocol):
    cli.servers(s=fake(protocol=protocol, ask=FORM, progress="a quarter"))
    start(cli)
    done = cli("call", "s", "echo", "--accept-defaults", "--verbose")
    assert json.loads(done.out) == {"action": "accept", "content": {"name": "me"}}
    assert "a quarter" in done.err


@posix_only
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, 9])
def test_an_interrupted_call_is_cancelled_and_the_server_stays(cli, log, ending):
    cli.servers(s=fake(log=log, ignore=["tools/call"]))
    start(cli)
    with cli.start("call", "s", "echo") as call:
        wait_until(lambda: sent(log, "tools/call"), "the call")
        call.send_signal(ending)
    (cancelled,) = wait_until(lambda: sent(log, "notifications/cancelled"), "the cancellation")
    assert cancelled["params"]["requestId"] == sent(log, "tools/call")[0]["id"]
    assert is_kept(cli)


def test_the_idle_limit_waits_for_a_call_and_is_said(cli, log):
    cli.servers(s=counter(log=log))
    holder = start(cli)["pid"]
    with cli.start("call", "s", "count", "sleep=3") as call:
        wait_until(lambda: sent(log, "tools/call"), "the call")
        start(cli, "--idle", "0.2")
        assert json.loads(call.communicate(timeout=DEADLINE)[0])["count"] == 1
    wait_until(lambda: not is_running(holder), "the idle limit")
    assert "its state is lost: it was idle" in cli("call", "s", "count").err
    assert cli("call", "s", "count").err == ""


def test_a_killed_holder_sends_no_call_again_and_leaves_nothing(cli, log):
    cli.servers(s=fake(log=log, stubborn=True, grandchildren=["same-group"], ignore=["tools/call"]))
    holder = start(cli)["pid"]
    with cli.start("call", "s", "echo") as call:
        wait_until(lambda: sent(log, "tools/call"), "the call")
        psutil.Process(holder).kill()
        assert b"not sent again" in call.communicate(timeout=DEADLINE)[1]
    assert (call.returncode, methods(log).count("tools/call"), is_kept(cli)) == (1, 1, False)
    assert "state-lost" in cli("tools").err
    assert not any(map(is_running, pids(log)))
    assert not list(cli.home.glob("mcpctl/kept/*.[js][so]*"))


def test_a_server_that_exits_ends_its_holder(cli):
    cli.servers(s=fake(exit_on=["tools/call"], stderr="bye\n"))
    holder = start(cli)["pid"]
    error = cli("call", "s", "echo", "--json", code=1).json["error"]
    assert (error["code"], error["exit_status"], error["stderr"]) == ("exited", 4, "bye")
    wait_until(lambda: not is_running(holder), "the holder to end")
    assert "exited with status 4" in start(cli)["state_lost"]


def test_a_start_that_fails_or_is_killed_leaves_nothing(cli, log):
    cli.servers(s=fake(stderr="no key\n", exit=3), hang=fake(log=log, **HANG))
    assert start(cli, code=1)["error"]["stderr"] == "no key"
    with cli.start("start", "hang") as starting:
        wait_until(lambda: pids(log), "the server")
        family = psutil.Process(starting.pid).children(recursive=True)
        starting.kill()
    wait_until(lambda: not any(is_running(each.pid) for each in family), "the holder to end")


@posix_only
def test_twenty_parallel_starts_in_a_long_home_make_one_private_process(cli, log):
    cli.home = cli.root / ("long" * 40)
    cli.config, cli.env["CODEWHALE_HOME"] = cli.home / "mcp.json", str(cli.home)
    cli.servers(s=counter(log=log))
    starts = [cli.start("start", "s", "--json") for _ in range(20)]
    (_holder,) = {json.loads(each.communicate(timeout=DEADLINE)[0])["servers"][0]["pid"] for each in starts}
    assert len(pids(log)) == 1

    (file,) = cli.home.glob("mcpctl/kept/*.json")
    address = json.loads(file.read_bytes())["address"]
    assert {
        stat.S_IMODE(os.stat(path).st_mode) & 0o77 for path in (file, address, os.path.dirname(address))
    } == {0}
    with socket.socket(socket.AF_UNIX) as stranger:
        stranger.connect(address)
        stranger.sendall(b'{"key": "guess", "stop": true}\n')
        assert stranger.recv(100) == b""
    assert count(cli) == 1
    cli("stop", "s")
    assert not os.path.exists(os.path.dirname(address))


def test_another_version_of_mcpctl_is_not_served_but_can_restart_it(cli):
    cli.servers(s=counter())
    hook = cli.write(cli.root / "hook" / "sitecustomize.py", "import mcpctl\nmcpctl.__version__ = '0.0.1'\n")
    start(cli, env={"PYTHONPATH": str(hook.parent)})
    assert "another version of mcpctl" in cli("call", "s", "count", code=1).err
    assert start(cli)["result"] == "restarted"


def test_a_holder_ends_when_its_files_are_deleted(cli):
    cli.servers(s=counter())
    holder = start(cli)["pid"]
    next(cli.home.glob("mcpctl/kept/*.json")).unlink()
    wait_until(lambda: not is_running(holder), "the holder to end")


def test_a_one_off_call_to_a_browser_says_how_to_keep_it(cli):
    entry = counter()
    cli.servers(s=entry | {"args": [*entry["args"], "@playwright/mcp@latest"]})
    assert cli("call", "s", "count").err.count("`mcpctl start s`") == 1
    start(cli)
    assert cli("call", "s", "count").err == ""
