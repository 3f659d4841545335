"""Seeded faults. `make stress` runs them in full; `make test` runs a twentieth."""

import json
import os
import random
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest

from fakes import fake
from harness import DEADLINE
from mcpctl import arguments
from mcpctl.config.expand import Expander
from mcpctl.errors import McpctlError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and caps the address space")

MEMORY_CAP = 1 << 30


def rounds(in_full):
    return range(in_full if os.environ.get("STRESS") else in_full // 20)


def seconds_of(job):
    started = time.monotonic()
    job()
    return time.monotonic() - started


def signal_after(process, seconds, number):
    with process:
        with suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
        process.send_signal(number)
        return process.communicate(timeout=DEADLINE)[1].decode()


def marked(mark):
    """The live processes that have the mark in their environment."""
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            found += [environment.parent.name] if mark.encode() in environment.read_bytes() else []
    return found


def cap_memory():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))


def damaged(rng, whole):
    cut = rng.randrange(1, len(whole))
    return rng.choice(
        [
            rng.randbytes(rng.randrange(1, 4000)),
            whole[:cut],
            whole[:cut] + rng.randbytes(3) + whole[cut:-1],
            whole[: whole.index(b":") + 1] + rng.choice([b"[", b'{"a":']) * 10 ** rng.randrange(2, 6),
        ]
    )


def test_a_kill_at_any_moment_of_an_edit_loses_nothing(cli):
    rng = random.Random(1)
    cli.servers(**{f"old{number}": {"command": "x"} for number in range(200)})
    usual = seconds_of(lambda: cli("add", "first", "--", "x"))
    for number in rounds(200):
        before, name = cli.entries(), f"new{number}"
        # The first half of a run is Python starting.
        signal_after(cli.start("add", name, "--", "x"), usual * rng.uniform(0.5, 1.1), signal.SIGKILL)
        assert cli.entries() in (before, before | {name: {"command": "x"}})
    cli("add", "last", "--", "x")
    assert "last" in cli.entries()


@pytest.mark.parametrize("command", [("validate", "--all"), ("call", "a", "echo", "text=hi", "--yes")])
def test_an_interrupt_at_any_moment_leaves_no_process(cli, command):
    rng, mark = random.Random(2), uuid.uuid4().hex
    # A shell's background job ignores Ctrl-C and outlives the server.
    launcher = ["-c", 'sleep 300 >/dev/null 2>&1 & exec "$@"', "sh", sys.executable, *fake()["args"]]
    cli.servers(**{name: {"command": "sh", "args": launcher, "env": {"MARK": mark}} for name in "abc"})
    usual = seconds_of(lambda: cli(*command))
    for _ in rounds(50):
        number = rng.choice([signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
        err = signal_after(cli.start(*command), usual * rng.uniform(0.2, 1.05), number)
        assert marked(mark) == []
        assert "internal-error" not in err, err


def test_a_damaged_file_gets_a_clear_error_and_is_left_alone(cli):
    rng = random.Random(3)
    whole = json.dumps({"servers": {"a": fake(), "b": {"url": "https://example.com/mcp"}}}, indent=2).encode()
    for _ in rounds(200):
        cli.write(cli.config, content := damaged(rng, whole))
        command = rng.choice([("list",), ("validate", "--offline"), ("add", "c", "--", "x")])
        assert "mcp.json" in cli(*command, code=1, preexec_fn=cap_memory).text
        assert cli.config.read_bytes() == content


def test_a_damaged_answer_gets_a_clear_error(cli):
    rng, answer = random.Random(4), cli.root / "answer"
    whole = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"protocolVersion": "2025-11-25"}}).encode()
    cli.servers(s={"command": "sh", "args": ["-c", 'read -r _; cat "$0"; echo', str(answer)]})
    for _ in rounds(100):
        cli.write(answer, damaged(rng, whole))
        error = cli.status("s", code=1, preexec_fn=cap_memory)["error"]
        assert error["code"] in ("exited", "protocol-error"), error


def scramble(rng, pieces):
    return "".join(rng.choices(pieces, k=rng.randrange(8)))


def test_expanding_any_text_gives_text_or_the_fault_that_validate_names(monkeypatch):
    rng, expander = random.Random(5), Expander(Path("/work"))
    monkeypatch.setattr(os, "environ", {"SET": "${UNSET}"})
    pieces = [
        "$",
        "${",
        "}",
        ":-",
        "env:",
        "SET",
        "UNSET",
        "${SET}",
        "${UNSET}",
        "workspaceFolder",
        "\n",
        "é",
    ]
    for _ in rounds(100_000):
        text = scramble(rng, pieces)
        faults = [fault.message for fault in expander.faults(text, "env")]
        if faults:
            with pytest.raises(McpctlError) as raised:
                expander.required(text, "env")
            assert raised.value.message in faults, text
        else:
            expanded = expander.required(text, "env")
            assert expanded == text or "${" in text


def test_any_argument_gives_a_value_that_fits_the_schema_or_an_error():
    rng = random.Random(6)
    kinds = [{"type": name} for name in ("string", "integer", "number", "boolean", "object", "null")]
    kinds += [{"type": "array", "items": kind} for kind in kinds] + [
        {"anyOf": kinds[1:4]},
        {"enum": [1, "1"]},
    ]
    pieces = [*'01-.e,[]{}":_ ', "true", "null", "NaN", "1e999", "9" * 5000, "[" * 2000, "٣", "\0", "\udcff"]
    for _ in rounds(20_000):
        schema = {"type": "object", "properties": {"a": rng.choice(kinds)}}
        try:
            built = arguments.build(
                schema, {}, {"a": [scramble(rng, pieces) for _ in range(rng.randint(1, 2))]}
            )
        except McpctlError:
            continue
        assert jsonschema.Draft202012Validator(schema).is_valid(built), built
        json.dumps(built, allow_nan=False)
