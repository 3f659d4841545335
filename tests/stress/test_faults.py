"""Seeded faults: kills, interrupts, damaged input and a read-only home."""

import ctypes
import json
import os
import random
import shutil
import signal
import string
import subprocess
import sys
import time
import uuid
from collections import Counter
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest

from mcpctl.config.variables.expand import Expander
from mcpctl.errors import McpctlError
from mcpctl.tools import arguments
from support.fakes import HANG, codes, fake
from support.harness import DEADLINE, ROOT, rounds, wait_until
from support.oauth import expired_login, wait_for_expiry
from support.servers.fake import tool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and caps the address space")

MEMORY_CAP = 1 << 30
INTERRUPTS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP] if os.name == "posix" else []
PROVIDER_DELAY = 0.05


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


def test_a_kill_after_each_file_operation_of_an_edit_loses_nothing(cli):
    cli.servers(**{f"old{number}": {"command": "x"} for number in range(200)})
    hook = {"PYTHONPATH": str(ROOT / "tests" / "support" / "kill_hook"), "KILL_FOLDER": str(cli.home)}
    outcomes = set()
    for step in range(1, 100):
        # This takes back an edit that the last kill left unfinished.
        cli("list")
        before, name = cli.entries(), f"new{step}"
        drafts_before = set(cli.home.glob(".mcp.json.*"))
        code = cli("add", name, "--", "x", env=hook | {"KILL_AFTER": str(step)}, code=None).code
        if code == 0:
            break
        assert code == -signal.SIGKILL
        assert cli.entries() in (before, before | {name: {"command": "x"}})
        if name in cli.entries():
            outcomes.add("replaced")
        elif drafts := set(cli.home.glob(".mcp.json.*")) - drafts_before:
            outcomes.add("draft written" if drafts.pop().stat().st_size else "draft empty")
        else:
            outcomes.add("not begun")
    assert code == 0, "no edit ran to its end"
    assert outcomes == {"not begun", "draft empty", "draft written", "replaced"}
    assert name in cli.entries()
    assert not list(cli.home.glob(".mcp.json.*"))


def signal_during_a_refresh(cli, provider, rng, number, **options):
    """From the moment that the provider has the request until well after its answer.

    Returns whether the signal ended the command.
    """
    earlier = provider.control(delay_ms=PROVIDER_DELAY * 1000)["token_requests"]
    process = cli.start("tools", **options)
    wait_until(lambda: provider.control()["token_requests"] > earlier, "the refresh")
    signal_after(process, rng.uniform(0, 2 * PROVIDER_DELAY), number)
    return process.returncode in (-number, 128 + number)


@pytest.mark.usefixtures("docs")
def test_an_interrupt_at_any_moment_of_a_refresh_loses_no_single_use_token(cli, provider):
    rng = random.Random(7)
    expired_login(cli, provider)
    provider.control(lifetime=1)
    landed = []
    for _ in rounds(100):
        landed.append(signal_during_a_refresh(cli, provider, rng, rng.choice(INTERRUPTS)))
        wait_for_expiry(provider)
    assert any(landed)
    assert provider.control()["grants"].count("refresh_token") >= len(landed)
    # The provider ends the whole login if a spent token ever comes back.
    provider.control(lifetime=600)
    assert cli.status("docs")["state"] == "connected"


@pytest.mark.first
@pytest.mark.usefixtures("docs")
def test_a_kill_at_any_moment_of_a_refresh_leaves_the_login_whole(cli, provider):
    rng = random.Random(8)
    provider.control(rotate=False)
    expired_login(cli, provider)
    # A home for each kill, so that the locks that they leave all run out together.
    homes = [{"CODEWHALE_HOME": shutil.copytree(cli.home, cli.root / f"home{n}")} for n in rounds(200)]
    landed = [signal_during_a_refresh(cli, provider, rng, signal.SIGKILL, env=home) for home in homes]
    assert any(landed)
    for home in homes:
        assert provider.introspect(cli("token", "docs", env=home).out.strip())["active"]


def test_a_refresh_that_a_kill_holds_up_says_so(cli, docs, provider):
    expired_login(cli, provider)
    earlier = provider.control(delay_ms=10_000)["token_requests"]
    process = cli.start("tools")
    wait_until(lambda: provider.control()["token_requests"] > earlier, "the refresh")
    signal_after(process, 0, signal.SIGKILL)
    cli.servers(docs={"url": docs.url, "connect_timeout": 1})
    error = cli.status("docs", code=1)["error"]
    assert (error["code"], error["message"]) == ("timeout", "no OAuth token within 1 s")
    assert "killed during a refresh" in error["hint"]


@pytest.mark.parametrize("command", [("validate", "--all"), ("call", "a", "echo", "text=hi", "--yes")])
def test_an_interrupt_at_any_moment_leaves_no_process(cli, command):
    cli.fork_server = None  # the moments include Python's start
    rng, mark = random.Random(2), uuid.uuid4().hex
    # A shell's background job ignores Ctrl-C and outlives the server.
    launcher = ["-c", 'sleep 300 >/dev/null 2>&1 & exec "$@"', "sh", sys.executable]

    def launched(server):
        return {"command": "sh", "args": [*launcher, *server["args"]], "env": {"MARK": mark}}

    cli.servers(**dict.fromkeys("abc", launched(fake())))
    usual = seconds_of(lambda: cli(*command))
    # A timer alone might only ever fire before the first server starts, or after the last one ends.
    hanging = {"servers": {"a": launched(fake(**HANG))}}
    process = cli.start("--config", cli.write(cli.root / "hanging.json", json.dumps(hanging)), *command)
    wait_until(lambda: len(marked(mark)) >= 2, "the server and its background job")
    signal_after(process, 0, signal.SIGINT)
    assert (process.returncode, marked(mark)) == (130, [])
    for _ in rounds(50):
        number = rng.choice(INTERRUPTS)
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


@pytest.mark.parametrize("media_type", ["application/json", "text/event-stream"])
def test_a_damaged_http_answer_gets_a_clear_error(cli, web, media_type):
    rng = random.Random(10)

    def answer_badly(handler, seen):
        if seen.step == "tools/list":
            whole = json.dumps({"jsonrpc": "2.0", "id": seen.message["id"], "result": {"tools": []}}).encode()
            body = damaged(rng, whole)
            return handler.answer(200, body if "json" in media_type else b"data: %b\n\n" % body, media_type)
        return False

    # Many servers at once, as the SDK's import would otherwise be most of the time.
    url = web(answer_badly).url
    cli.servers(**{f"s{number}": {"url": url} for number in rounds(200)})
    assert set(codes(cli("connect", "--json", code=1, preexec_fn=cap_memory)).values()) <= {
        "protocol-error",
        "disconnected",
    }


@pytest.mark.parametrize("command", ["list", "tools --json", "call a t0", "validate --all --verbose"])
def test_a_closed_pipe_costs_no_message_no_exit_code_and_no_process(cli, command):
    mark = uuid.uuid4().hex
    cli.servers(a=fake({"env": {"MARK": mark}}, tools=[tool("t0")], grandchildren=["own-session"]))
    reader, writer = os.pipe()
    os.close(reader)
    errors = writer if "--verbose" in command else subprocess.PIPE
    with cli.start(*command.split(), stdout=writer, stderr=errors) as process:
        os.close(writer)
        assert not process.communicate(timeout=DEADLINE)[1]
    assert (process.returncode, marked(mark)) == (0, [])


def redirected(cli, arguments, code):
    command = ["sh", "-c", f'exec "$0" {arguments}', cli.program]
    options = {"env": cli.env, "cwd": cli.workspace, "stdin": subprocess.DEVNULL, "timeout": DEADLINE}
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert (done.returncode, "Traceback" in done.stderr, "internal-error" in done.stderr) == (
        code,
        False,
        False,
    )
    return done


def test_a_full_stdout_is_an_error_and_a_full_or_closed_stderr_is_none(cli):
    cli.servers(s=fake())
    cli.write(cli.workspace / "ping", '{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
    for command in ("list", "list --json", "serve --mcp <ping"):
        assert "No space left on device [output-failed]" in redirected(cli, f"{command} >/dev/full", 1).stderr
    assert "[unknown-server]" in redirected(cli, "get t --json >/dev/full", 1).stderr
    for lost in ("2>/dev/full", "2>&-"):
        assert redirected(cli, f"tools --verbose {lost}", 0).stdout == "mcp_s_echo()  Does echo.\n"
        redirected(cli, f"nonsense {lost}", 2)
    redirected(cli, "list >&-", 0)
    assert "[no-servers]" in redirected(cli, "import - <&-", 1).stderr


def test_a_deleted_current_folder_is_named(cli):
    assert "the current folder no longer exists" in cli("list", code=1, preexec_fn=cli.workspace.rmdir).err


def obey_file_modes():
    """Root does only without CAP_DAC_OVERRIDE. For anyone else the call fails, and is not needed."""
    pr_capbset_drop, cap_dac_override = 24, 1
    ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0)


def make_read_only(folder):
    """Returns all that it holds."""
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o500 if path.is_dir() else 0o400)
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_read_only_home_stops_only_edits(cli):
    cli.servers(s=fake())
    before = make_read_only(cli.user_home)
    for command in ("list", "tools", "validate --all --strict", "call s echo", "export cursor"):
        cli(*command.split(), preexec_fn=obey_file_modes)
    for command in (
        "add t -- x",
        "disable s",
        "remove s",
        "init --force",
        "trust",
        "lock",
        "export zed --write",
    ):
        error = cli("--json", *command.split(), code=1, preexec_fn=obey_file_modes).json["error"]
        assert (error["code"], "Permission denied" in error["message"]) == ("write-failed", True), error
    assert make_read_only(cli.user_home) == before


@pytest.mark.usefixtures("docs")
def test_a_read_only_home_spends_no_refresh_token_that_it_could_not_replace(cli, provider):
    expired_login(cli, provider)
    writable = {"CODEWHALE_HOME": shutil.copytree(cli.home, cli.root / "writable")}
    make_read_only(cli.user_home)
    assert cli.status("docs", code=1, preexec_fn=obey_file_modes)["error"]["code"] == "login-store"
    assert provider.control()["grants"] == []
    assert cli.status("docs", env=writable)["state"] == "connected"
    make_read_only(writable["CODEWHALE_HOME"])
    assert cli.status("docs", env=writable, preexec_fn=obey_file_modes)["state"] == "connected"


def test_a_damaged_cache_costs_only_a_connection(cli):
    rng = random.Random(9)
    cli.servers(s=fake())
    listing = cli("tools").out
    (entry,) = (cli.home / "mcpctl" / "cache").iterdir()
    whole = entry.read_bytes()
    for _ in rounds(100):
        cli.write(entry, damaged(rng, whole))
        assert "[not-cached]" in cli("tools", "--cached", code=1, preexec_fn=cap_memory).err
        assert (cli("tools", preexec_fn=cap_memory).out, entry.read_bytes()) == (listing, whole)


def scramble(rng, pieces):
    return "".join(rng.choices(pieces, k=rng.randrange(8)))


VARIABLES = {"SET": "<${UNSET}>", "EMPTY": ""}
VALUES = VARIABLES | {"workspaceFolder": "/work"}


def reference_at(text):
    """The name, the default and the rest of a text that starts with a reference."""
    if not text.startswith("${"):
        return None
    body = text[2:]
    if body.startswith("env:") and not body.startswith("env:-"):
        body = body[4:]
    rest = body.lstrip(string.ascii_letters + string.digits + "_")
    name = body[: len(body) - len(rest)]
    if name and rest.startswith("}"):
        return name, None, rest[1:]
    if not name or not rest.startswith(":-"):
        return None
    # A default is plain text, with at most one ${NAME} in it.
    default, closed, rest = rest[2:].partition("}")
    plain, opened, inner = default.partition("${")
    if opened:
        tail, closed, rest = rest.partition("}")
        default, plain = f"{default}}}{tail}", plain + tail
    sound = closed and not set(plain) & set("${}") and (not opened or inner.replace("_", "a").isalnum())
    return (name, default, rest) if sound else None


def expansion_of(text):
    """The expander's oracle, with no regular expression: the text, and the unset variables in it."""
    expanded, unset = "", []
    while text:
        if not (reference := reference_at(text)):
            expanded, text = expanded + text[0], text[1:]
            continue
        name, default, text = reference
        if default is not None and not VALUES.get(name):
            expanded += expansion_of(default)[0]
        elif name in VALUES:
            expanded += VALUES[name]
        else:
            unset.append(name)
    return expanded, unset


def test_expanding_any_text_gives_what_a_second_reader_gives_or_names_the_unset_variable(monkeypatch):
    rng, expander, outcomes = random.Random(5), Expander(Path("/work")), Counter()
    monkeypatch.setattr(os, "environ", dict(VARIABLES))
    pieces = ["$", "{", "${", "}", "}", ":-", "env:", "SET", "UNSET", "EMPTY", "workspaceFolder", "\n", "é"]
    pieces += ["${SET}", "${UNSET}", "${EMPTY}", "${env:SET}", "${workspaceFolder}"]
    pieces += ["${SET:-", "${UNSET:-", "${EMPTY:-", "${env:UNSET:-"]
    for _ in rounds(100_000):
        text = scramble(rng, pieces)
        expected, unset = expansion_of(text)
        faults = [fault.message for fault in expander.problems(text, "env")]
        assert faults == [f'the variable {name} is not set, but "env" needs it' for name in unset], text
        if unset:
            with pytest.raises(McpctlError) as raised:
                expander.required(text, "env")
            assert raised.value.message == faults[0], text
        else:
            assert expander.required(text, "env") == expected, text
        outcomes["refused" if unset else "unchanged" if expected == text else "expanded"] += 1
    assert min(outcomes[each] for each in ("refused", "unchanged", "expanded")) > 500


def test_any_argument_gives_a_value_that_fits_the_schema_or_an_error():
    rng = random.Random(6)
    kinds = [{"type": name} for name in ("string", "integer", "number", "boolean", "object", "null")]
    kinds += [{"type": "array", "items": kind} for kind in kinds] + [
        {"anyOf": kinds[1:4]},
        {"enum": [1, "1"]},
    ]
    pieces = [*'01-.e,[]{}":_ ', "true", "null", "NaN", "1e999", "9" * 5000, "[" * 2000, "٣", "\0", "\udcff"]
    accepted = Counter()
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
        accepted[type(built["a"])] += 1
    assert accepted.keys() >= {str, int, list}, "refusing everything is no way to pass"


def test_a_long_run_of_one_character_does_not_hang(cli):
    """Each of these would take hours if its pattern backtracked."""
    cli.servers(
        s=fake(tools=[tool("t", inputSchema={"type": "object", "properties": {"n": {"type": "number"}}})])
    )
    digits = cli.write(cli.root / "digits", "9" * 2_000_000 + "x")
    assert "[bad-arguments]" in cli("call", "s", "t", f"n=@{digits}", code=2).err
    assert "[no-servers]" in cli("import", "-", stdin="\n" * 2_000_000 + "{}", code=1).err
    cli.servers(s={"command": "x", "args": ["--user", "a" * 2_000_000]})
    assert cli("list").out.startswith("s ")
