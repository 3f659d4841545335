"""Each client's way to stop a server, on the proxy and the gateway."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from support.fakes import fake, pids
from support.harness import DEADLINE, is_running, posix_only, wait_until, worker_of
from support.oauth import expired_login
from support.wire import GATEWAY, Wire

pytestmark = posix_only

COMMANDS = {"proxy": ("proxy", "s"), "gateway": ("serve", "--gateway")}
# A number is the seconds that the client waits for an exit.
STOPS = {
    "claude-code": ("SIGINT", 0.1, "SIGTERM", 0.4, "SIGKILL"),
    "codex": ("group SIGTERM", "close", 2, "group SIGKILL"),
    "opencode": ("descendants SIGTERM", "close", 2, "SIGTERM", 2, "SIGKILL"),
    "gemini-and-typescript-sdk": ("close", 2, "SIGTERM", 2, "SIGKILL"),
    "python-sdk": ("close", 2, "group SIGTERM", 2, "group SIGKILL"),
    "kill-in-the-grace": ("close", 0.3, "group SIGKILL"),
    "kill": ("SIGKILL",),
}
# It takes a second to save once its stdin has closed, and then neither it nor its helper ends by itself.
SAVES_SLOWLY = 'trap "" TERM; sleep 300 & "$@"; sleep 1; echo saving >&2; touch "$0"; wait'


def stop(process, steps):
    for step in steps:
        if step == "close":
            process.stdin.close()
        elif not isinstance(step, str):
            with suppress(subprocess.TimeoutExpired):
                process.wait(step)
                return
        else:
            whom, _, name = step.rpartition(" ")
            if whom == "descendants":
                for descendant in psutil.Process(process.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        descendant.send_signal(signal.Signals[name])
            else:
                (os.killpg if whom else os.kill)(process.pid, signal.Signals[name])


@pytest.mark.parametrize("command", COMMANDS)
def test_the_server_saves_and_nothing_is_left_however_a_client_stops_it(cli, command):
    server = fake()
    args = ["-c", SAVES_SLOWLY, str(cli.root / "${WAY}"), server["command"], *server["args"]]
    cli.servers(s={"command": "sh", "args": args})
    clients, family = {}, []
    for way in STOPS:
        process = cli.start(*COMMANDS[command], env={"WAY": way}, start_new_session=True)
        clients[way] = Wire(process).__enter__()
        assert any(name.endswith("echo") for name in clients[way].names())
        family += psutil.Process(process.pid).children(recursive=True)
    # Side by side, as each takes the whole grace.
    with ThreadPoolExecutor(len(STOPS)) as pool:
        list(pool.map(lambda way: stop(clients[way].process, STOPS[way]), STOPS))
    wait_until(lambda: not any(is_running(member.pid) for member in family), "every process to end")
    for client in clients.values():
        client.__exit__()
    assert [way for way in STOPS if not (cli.root / way).exists()] == []


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux marks a server's processes")
def test_nothing_is_left_when_the_working_process_itself_is_killed(cli, log):
    cli.servers(s=fake(log=log, stubborn=True))
    with Wire(cli.start("proxy", "s")) as client:
        worker_of(client.process).kill()
        assert client.process.wait(DEADLINE) == 128 + signal.SIGKILL
    wait_until(lambda: not any(map(is_running, pids(log))), "the server to end")


@pytest.mark.parametrize(
    ("command", "steps"),
    [
        (("proxy", "docs"), STOPS["claude-code"]),
        (("serve", "--gateway"), STOPS["claude-code"]),
        (("tools",), ("SIGINT", 0.1, "SIGINT", 0.1, "SIGTERM")),
    ],
)
def test_a_refresh_is_saved_whatever_signals_follow(cli, docs, provider, command, steps):
    expired_login(cli, provider)
    earlier = provider.control(delay_ms=1500)["token_requests"]
    with cli.start(*command) as process:
        if command != ("tools",):
            client = Wire(process, modern=True)
            client.begin("tools/list")
        wait_until(lambda: provider.control()["token_requests"] > earlier, "the refresh")
        family = [process, *psutil.Process(process.pid).children()]
        stop(process, steps)
        wait_until(lambda: not any(is_running(member.pid) for member in family), "every process to end")
    assert cli.status("docs")["state"] == "connected"
    assert provider.control()["grants"] == ["refresh_token"]


def test_a_refresh_without_an_answer_does_not_promise_that_the_login_is_whole(cli, docs, provider):
    expired_login(cli, provider)
    provider.control(down=True)
    hint = cli.status("docs", code=1)["error"]["hint"]
    assert hint == "try again; if the provider has used up the login meanwhile, run `mcpctl login docs`"


def test_a_failed_discover_leads_on_to_initialize_and_both_name_the_cause(cli):
    cli.servers(s={"command": "no-such-program"})
    with Wire(cli.start("proxy", "s"), modern=True) as client:
        client._meta = None
        second = client.request("initialize", protocolVersion="2025-11-25", capabilities={})
    assert (client.greeting["error"]["code"], second["error"]["code"]) == (-32601, -32603)
    assert "no-such-program" in client.greeting["error"]["message"]
    assert "no-such-program" in second["error"]["message"]


def test_a_key_that_the_client_passes_on_empty_is_reported_as_missing(cli):
    cli.servers(s=fake({"env": {"API_KEY": "${API_KEY}"}}))
    with Wire(cli.start("proxy", "s", env={"API_KEY": ""})) as client:
        assert "mcpctl secret set API_KEY" in client.greeting["error"]["message"]


def test_the_gateway_too_reports_an_empty_key_as_missing(cli):
    cli.servers(s=fake({"env": {"API_KEY": "${API_KEY}"}}))
    with Wire(cli.start(*GATEWAY, env={"API_KEY": ""})) as client:
        assert "mcpctl secret set API_KEY" in client.text("mcp_s_echo")
