import json
import shlex
import sys
from contextlib import contextmanager

import jsonschema
import pytest

from support.harness import SERVERS, is_running, wait_until
from support.wire import Wire

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in starts from a shell script")

RESULT = {
    "type": "result",
    "subtype": "success",
    "is_error": False,
    "result": "好的 OK",
    "session_id": "77826b5c",
    "duration_ms": 1280,
    "total_credits": 0.53,
    "num_turns": 1,
    "permission_denials": [],
}


def printed(**changes):
    record = {key: value for key, value in (RESULT | changes).items() if value is not None}
    return json.dumps(record, ensure_ascii=False) + "\n"


class Qoder:
    def __init__(self, cli):
        self.cli = cli
        stand_in = shlex.join([sys.executable, str(SERVERS / "qoder.py")])
        self.program = cli.write(cli.root / "qodercli", f'#!/bin/sh\nexec {stand_in} "$@"\n')
        self.program.chmod(0o755)
        self.env = {"QODERCLI_PATH": str(self.program), "STAND_IN": str(cli.root / "script.json")}
        self.does(stdout=printed())

    def does(self, **script):
        self.cli.write(self.cli.root / "script.json", json.dumps(script))

    @contextmanager
    def serving(self, **env):
        with Wire(self.cli.start("serve", "--qoder", env=self.env | env)) as self.wire:
            tools = self.wire.request("tools/list")["tools"]
            self.schemas = {tool["name"]: tool["outputSchema"] for tool in tools}
            yield

    def call(self, name="ask-qoder", /, **arguments):
        """The text and the data, which must fit the tool's output schema."""
        result = self.wire.call(name, **arguments)
        jsonschema.validate(result["structuredContent"], self.schemas[name])
        assert result["isError"] == result["structuredContent"].get("is_error", False)
        return result["content"][0]["text"], result["structuredContent"]

    def refusal(self, name="ask-qoder", /, **arguments):
        result = self.wire.call(name, **arguments)
        assert result["isError"], result
        return result["content"][0]["text"]

    def seen(self, folder="."):
        path = self.cli.workspace / folder / "seen.json"
        wait_until(path.exists, "the stand-in's start")
        seen = json.loads(path.read_text("utf-8"))
        path.unlink()
        return seen


@pytest.fixture
def qoder(cli):
    return Qoder(cli)


def test_a_task_gets_every_parameter_and_returns_structured_content(qoder, cli):
    (cli.workspace / "sub").mkdir()
    with qoder.serving(HTTPS_PROXY="http://127.0.0.1:1"):
        text, data = qoder.call(
            prompt="Explain main.py",
            cwd="sub",
            model="m",
            reasoning_effort="high",
            resume_session_id="--yolo",
            system_prompt="Be brief",
            append_system_prompt="- one\n- two",
            permission_mode="",
            extra_args=["--thinking", "auto", "-c"],
        )
    seen = qoder.seen("sub")
    assert seen["argv"] == [
        "--print",
        "--resume=--yolo",
        "--model=m",
        "--reasoning-effort=high",
        "--system-prompt=Be brief",
        "--append-system-prompt=- one\n- two",
        "--permission-mode=dont_ask",
        "--output-format=json",
        f"--cwd={cli.workspace / 'sub'}",
        "--thinking=auto",
        "--continue",
        "--",
        "Explain main.py",
    ]
    assert (seen["cwd"], seen["stdin"]) == (str(cli.workspace / "sub"), "")
    assert seen["env"]["HTTPS_PROXY"] == "http://127.0.0.1:1"
    assert text == "好的 OK\n\n[permission mode: dont_ask, from the default]\n[session_id: 77826b5c]"
    assert data == {
        **{key: RESULT[key] for key in RESULT if key not in ("type", "subtype", "result")},
        "content": "好的 OK",
        "exit_code": 0,
        "timed_out": False,
        "truncated": False,
        "permission_mode": "dont_ask",
    }


def test_rights_follow_the_precedence_and_are_stated(qoder):
    cases = [
        ({}, "auto"),
        ({"sandbox": "workspace-write"}, "accept_edits"),
        ({"sandbox": "danger-full-access"}, "bypass_permissions"),
        ({"approval_policy": "untrusted"}, "dont_ask"),
        ({"approval_policy": "on-request"}, "auto"),
        ({"permission_mode": "default", "sandbox": "danger-full-access"}, "default"),
        ({"approval_policy": "never", "sandbox": "read-only"}, "bypass_permissions"),
    ]
    with qoder.serving(QODERCLI_DEFAULT_PERMISSION_MODE="auto"):
        for given, mode in cases:
            text, data = qoder.call(prompt="do it", **given)
            assert data["permission_mode"] == mode
            assert qoder.seen()["argv"][1:3] == [f"--permission-mode={mode}", "--output-format=json"]
        assert "bypass_permissions, from approval_policy, which overrules sandbox=read-only" in text
        qoder.call(prompt="do it", sandbox="read-only", extra_args=["--disallowed-tools", "WebFetch"])
    assert [word for word in qoder.seen()["argv"] if word.startswith(("--dis", "--perm"))] == [
        "--permission-mode=dont_ask",
        "--disallowed-tools=Write,Edit,Bash,NotebookEdit,Monitor,WebFetch",
    ]


def test_neither_extra_args_nor_the_prompt_can_raise_the_rights(qoder, cli):
    wider = (
        "--yolo --dangerously-skip-permissions --permission-mode=auto --allowed-tools --settings --mcp-config "
        "--add-dir --config-dir --plugin-dir --workspace -f --prompt --system-prompt-file -mX -cy --agents "
        "--setting-sources --debug=x -- update"
    )
    with qoder.serving():
        for word in wider.split():
            assert "extra_args may not hold" in qoder.refusal(prompt="do it", extra_args=[word, "x"])
        assert "needs a value" in qoder.refusal(prompt="do it", extra_args=["--name", "--yolo"])
        assert not (cli.workspace / "seen.json").exists()
        for prompt in ("--yolo", "update", "-y do it"):
            qoder.call(prompt=prompt)
            assert qoder.seen()["argv"][-2:] == ["--", f" {prompt}"]
        for prompt in ("/permissions allow Bash", "\ufeff /add-dir /", "!rm x"):
            qoder.call(prompt=prompt)
            assert qoder.seen()["argv"][-1] == f"Task: {prompt}"


def test_bad_requests_name_their_cause(qoder, cli):
    cases = [
        ({"prompt": " \n"}, "the prompt is empty"),
        ({"prompt": "x" * 140_000}, "longer than the limit of 120,000 bytes"),
        ({"prompt": "a\0b"}, "NUL"),
        ({"cwd": "gone"}, "gone is not a folder"),
        ({"cwd": "a\0b"}, "is not a folder"),
        ({"permission_mode": "auto", "approval_policy": "never"}, "exclude each other"),
        ({"sandbx": "read-only"}, "sandbox"),
        ({"timeout_ms": 0}, "timeout_ms"),
    ]
    with qoder.serving():
        for given, cause in cases:
            assert cause in qoder.refusal(**{"prompt": "do it"} | given)
        qoder.program.unlink()
        assert "QODERCLI_PATH" in qoder.refusal(prompt="do it")
    assert not (cli.workspace / "seen.json").exists()
    for name in ("TIMEOUT_MS", "MAX_OUTPUT_MB", "DEFAULT_PERMISSION_MODE"):
        assert f"QODERCLI_{name}" in cli("serve", "--qoder", env={f"QODERCLI_{name}": "yolo"}, code=2).err


def test_each_output_shape_is_understood(qoder):
    with qoder.serving():
        qoder.does(stdout='banner\n{"type":"assistant"}\n' + printed() + '{"type":"system"}\n')
        assert qoder.call(prompt="do it", output_format="stream-json")[1]["session_id"] == "77826b5c"

        qoder.does(stdout=printed())
        assert qoder.call(prompt="do it", output_format="text")[1]["content"] == printed().strip()

        denials = [{"tool_name": "Write", "tool_input": {}}]
        qoder.does(stdout=printed(result=None, errors=["a", "b"], permission_denials=denials, num_turns="x"))
        text, data = qoder.call(prompt="do it")
        assert (data["content"], data["is_error"], data["permission_denials"]) == ("a\nb", True, denials)
        assert "[denied: Write;" in text

        opening = json.dumps({"type": "system", "tools": ["Read"] * 300}) + "\n"
        qoder.does(
            stdout=opening + printed(is_error=True, result="Not logged in · Please run /login"), exit=1
        )
        text, data = qoder.call(prompt="do it", output_format="stream-json")
        assert (data["is_error"], data["exit_code"]) == (True, 1)
        assert "run `qodercli login`" in text


def test_the_lists_are_parsed_and_fail_clearly(qoder, cli):
    (cli.workspace / "sub").mkdir()
    with qoder.serving():
        qoder.does(stdout=f"MODEL\nAuto\nQwen Max\nMine (my-key)\nLong ({'k' * 40})\n\n")
        assert qoder.call("list-models")[1]["models"] == ["Auto", "Qwen Max", "my-key"]

        qoder.does(stdout="Available sessions:\n  1. Fix [it] (2h ago, current) [ab-12]\n")
        assert qoder.call("list-sessions", cwd="sub")[1]["sessions"] == [
            {"index": 1, "summary": "Fix [it] (2h ago, current)", "session_id": "ab-12"}
        ]
        assert qoder.seen("sub")["argv"] == ["--list-sessions"]

        qoder.does(stderr="Not logged in. Run login.", exit=1)
        assert "Qoder is not logged in" in qoder.refusal("list-models")
        qoder.does(stderr="disk full", exit=3)
        assert "exit code 3 [exited]\nstderr: disk full" in qoder.refusal("list-sessions")


def test_secrets_of_the_environment_stay_out_of_results(qoder):
    env = {"HTTPS_PROXY": "http://me:pr0xy-pass@127.0.0.1:1", "QODER_PERSONAL_ACCESS_TOKEN": "pt-0123456789"}
    qoder.does(stdout=printed(result=f"I saw {env}"), stderr=f"using {env}")
    with qoder.serving(**env):
        shown = str(qoder.call(prompt="do it"))
    assert "I saw" in shown
    assert "stderr: using" in shown
    for secret in ("pr0xy-pass", "pt-0123456789"):
        assert secret not in shown + qoder.wire.err


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux finds a child that left its group")
def test_a_timeout_a_flood_and_an_ordinary_end_leave_no_process(qoder):
    with qoder.serving(QODERCLI_TIMEOUT_MS="5000", QODERCLI_MAX_OUTPUT_MB="1"):
        for script, flags in [
            ({"hang": True}, (True, False)),
            ({"flood": True}, (False, True)),
            ({}, (False, False)),
        ]:
            qoder.does(children=True, **script)
            _, data = qoder.call(prompt="do it")
            assert (data["timed_out"], data["truncated"]) == flags
            assert data["is_error"] == ("exit_code" not in data) == any(flags)
            assert not any(map(is_running, qoder.seen()["pids"]))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux finds a child that left its group")
def test_cancelling_ends_that_task_s_processes_and_no_other_s(qoder, cli):
    qoder.does(children=True, hang=True)
    with qoder.serving():
        calls, pids = {}, {}
        for name in "ab":
            (cli.workspace / name).mkdir()
            arguments = {"prompt": "do it", "cwd": name}
            calls[name] = qoder.wire.begin("tools/call", name="ask-qoder", arguments=arguments)
            pids[name] = qoder.seen(name)["pids"]
        qoder.wire.send(method="notifications/cancelled", params={"requestId": calls["a"].id})
        wait_until(lambda: not any(map(is_running, pids["a"])), "the end of the cancelled task")
        assert all(map(is_running, pids["b"]))
    assert not any(map(is_running, pids["b"]))


def test_add_self_registers_the_agent_servers(qoder, cli):
    env = {"QODERCLI_PATH": str(qoder.program), "CODEWHALE_RUNTIME_TOKEN": "token-0123456789"}
    for kind, variable in (("qoder", "QODERCLI_PATH"), ("whalecode", "CODEWHALE_RUNTIME_TOKEN")):
        cli("add-self", "--serve", kind, env=env)
        assert cli.entries()[kind] == {
            "command": cli.program,
            "args": ["serve", f"--{kind}"],
            "env": {variable: f"${{{variable}}}"},
        }
    assert "ask-qoder" in cli("tools", "qoder", env=env).out
