import json
import signal
import sys

import pytest

from support.fakes import HANG, by_name, codes, events, fake, methods, pids
from support.harness import DEADLINE, is_running, posix_only, wait_until

VERSIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"]


def test_every_protocol_revision(cli):
    cli.servers(**{version: fake(protocol=version) for version in VERSIONS})
    statuses = cli("connect", "--json").json["servers"]
    assert [(status["protocol"], status["tools"]) for status in statuses] == [(v, 1) for v in VERSIONS]


@pytest.mark.parametrize("quirk", ["ignore", "exit_on"])
def test_an_old_server_that_dislikes_discover_connects_and_is_remembered(cli, log, quirk):
    cli.servers(s=fake(log=log, **{quirk: ["server/discover"]}))
    assert cli.status("s")["protocol"] == "2025-11-25"
    assert methods(log) == ["server/discover", "initialize", "notifications/initialized", "tools/list"]
    assert len(pids(log)) == (2 if quirk == "exit_on" else 1)
    log.unlink()
    cli.status("s")
    assert methods(log) == ["initialize", "notifications/initialized", "tools/list"]


def test_a_remembered_era_is_corrected_after_an_upgrade(cli):
    options = cli.write(cli.root / "options.json", json.dumps({"exit_on": ["server/discover"]}))
    entry = fake()
    entry["args"][1] = str(options)
    cli.servers(s=entry)
    assert cli.status("s")["protocol"] == "2025-11-25"
    options.write_text(json.dumps({"protocol": "2026-07-28"}), "utf-8")
    assert cli.status("s")["protocol"] == "2026-07-28"


def test_a_new_server_that_is_slow_to_start_stays_new(cli, log):
    cli.servers(s=fake(protocol="2026-07-28", slow_start=1.5, log=log))
    assert cli.status("s")["protocol"] == "2026-07-28"
    assert methods(log) == ["server/discover", "initialize", "tools/list"]


@posix_only
def test_each_failure_has_its_own_code_cause_and_next_step(cli):
    plain = cli.write(cli.root / "plain.sh", "#!/bin/sh\n")
    crlf = cli.write(cli.root / "crlf.sh", "#!/bin/sh\r\n")
    crlf.chmod(0o755)
    cases = {
        "missing": ({"command": "no-such-program"}, "command-not-found", "is not on PATH"),
        "line": ({"command": "npx -y thing"}, "command-line", "whole command line"),
        "plain": ({"command": str(plain)}, "not-executable", "not an executable file"),
        "crlf": ({"command": str(crlf)}, "not-executable", "interpreter"),
        "cwd": (fake({"cwd": "nowhere"}), "bad-cwd", "nowhere does not exist"),
        "unset": (fake({"env": {"A": "${NOT_SET}"}}), "unset-variable", "NOT_SET"),
        "nul": ({"command": "sh", "args": ["a\0b"]}, "spawn-failed", "null byte"),
        "crash": (fake(stderr="FATAL: no database\n", exit=3), "exited", "status 3 before the handshake"),
        "late": (fake(exit_on=["tools/list"]), "exited", "status 4 before the list of tools"),
        "usage": (fake(banner="usage: thing FILE", exit=0), "exited", "usage: thing FILE"),
        "signal": ({"command": "sh", "args": ["-c", "kill -KILL $$"]}, "exited", "signal 9"),
        "hang": (fake({"connect_timeout": 2}, **HANG), "timeout", "within 2 s"),
        "endless": (fake(endless_line=True), "too-large", "64 MiB"),
        "refusal": (fake(refuse={"initialize": "no licence"}), "server-error", "no licence"),
        "future": (fake(protocol="2099-01-01"), "unsupported-protocol", "2099-01-01"),
        "no-list": (fake(pages={"first": {}}), "protocol-error", 'no "tools" list'),
    }
    cli.servers(good=fake(), **{name: entry for name, (entry, _, _) in cases.items()})
    statuses = by_name(cli("connect", "--json", code=1))
    assert statuses["good"]["state"] == "connected"
    for name, (_, code, cause) in cases.items():
        error = statuses[name]["error"]
        assert (name, statuses[name]["state"], error["code"]) == (name, "failed", code)
        assert cause in error["message"]
        assert error["hint"]
    assert statuses["crash"]["error"]["exit_status"] == 3
    assert statuses["crash"]["error"]["stderr"] == "FATAL: no database"


@pytest.mark.parametrize(
    "banner", ["Server v1 ready\n\n", "Server v1 ready", '{"level": "Server v1 ready"}\n']
)
def test_text_on_stdout_is_quoted_and_does_not_stop_the_connection(cli, banner):
    cli.servers(s=fake(banner=banner, protocol="2026-07-28"))
    (warning,) = cli("connect", "--json").json["diagnostics"]
    assert warning["code"] == "stdout-noise"
    assert "Server v1 ready" in warning["message"]


def test_a_flood_on_stderr_blocks_nothing_and_only_its_tail_is_kept(cli):
    flood = {"stderr": "noise " * 15 + "\n", "stderr_times": 100_000}
    cli.servers(alive=fake(**flood), dead=fake(**flood, exit=1))
    statuses = by_name(cli("connect", "--json", code=1))
    assert statuses["alive"]["state"] == "connected"
    assert len(statuses["dead"]["error"]["stderr"].splitlines()) == 20


def test_servers_connect_in_parallel(cli, log):
    # Each waits for the other to have started.
    other = cli.root / "other.log"
    cli.servers(a=fake(log=log, wait_for=other), b=fake(log=other, wait_for=log))
    assert codes(cli("connect", "--json")) == {"a": None, "b": None}


def test_a_disabled_server_fails_only_when_named(cli, log):
    cli.servers(off=fake({"enabled": False}, log=log))
    assert cli("tools", "--json").json["servers"][0]["state"] == "disabled"
    assert "mcpctl enable off" in cli("tools", "off", code=1).err
    assert not log.exists()


GRANDCHILDREN = ["same-group", "own-session"] if sys.platform == "linux" else ["same-group"]


@posix_only
def test_nothing_outlives_a_success_a_crash_or_a_timeout(cli, log):
    family = {"log": log, "grandchildren": GRANDCHILDREN}
    cli.servers(
        polite=fake(**family),
        stubborn=fake(stubborn=True, **family),
        crash=fake(exit_on=["tools/list"], **family),
        hang=fake({"connect_timeout": 3}, stubborn=True, **HANG, **family),
    )
    result = cli("connect", "--json", code=1)
    assert codes(result) == {"polite": None, "stubborn": None, "crash": "exited", "hang": "timeout"}
    assert len(pids(log)) == 4 * (1 + len(GRANDCHILDREN))
    assert not any(map(is_running, pids(log)))


@posix_only
@pytest.mark.parametrize("names", ["SIGINT", "SIGINT SIGINT", "SIGTERM", "SIGHUP"])
def test_nothing_outlives_a_signal(cli, log, names):
    first, *more = [getattr(signal, name) for name in names.split()]
    cli.servers(s=fake(log=log, stubborn=True, grandchildren=GRANDCHILDREN, **HANG))
    with cli.start("tools") as process:
        wait_until(lambda: methods(log), "the first request")
        process.send_signal(first)
        for number in more:
            wait_until(lambda: {"eof": True} in events(log), "the polite stop")
            process.send_signal(number)
        assert process.communicate(timeout=DEADLINE) == (b"", b"")
    assert process.returncode == 128 + first
    assert not any(map(is_running, pids(log)))
