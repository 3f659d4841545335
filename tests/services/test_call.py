import base64
import json
import signal
import subprocess
import threading

import pytest

from support.fakes import FORM, events, fake, methods, pids
from support.harness import DEADLINE, is_running, posix_only, wait_until
from support.servers.fake import tool
from support.terminal import Terminal

SCHEMA = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "count": {"type": "integer", "minimum": 0},
        "ratio": {"type": "number"},
        "flag": {"type": "boolean"},
        "tags": {"type": "array", "items": {"type": "string"}},
        "sizes": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/size"}}, {"type": "null"}]},
        "note": {"type": ["string", "null"]},
        "size": {"$ref": "#/$defs/size"},
        "colour": {"enum": ["red", "green"]},
        "config": {"type": "object"},
        "any": {},
    },
    "required": ["text"],
    "$defs": {"size": {"type": "integer"}},
}
TYPED = [tool("t", inputSchema=SCHEMA)]


def returning(*content, **more):
    return fake(results={"tools/call": {"content": content, **more}})


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(
    ("words", "sent"),
    [
        (
            'text=007 count=007 ratio=1.10 flag=False size=3 note=null config={"a":null} any=1.10',
            {"text": "007", "count": 7, "ratio": 1.1, "flag": False, "size": 3, "note": None}
            | {"config": {"a": None}, "any": "1.10"},
        ),
        (
            "text=@file.txt tags=a,b tags=007 sizes=1,2 note=@@home any=[1]",
            {"text": "héllo\r\n", "tags": ["a,b", "007"], "sizes": [1, 2], "note": "@home", "any": [1]},
        ),
        (
            '--args - text=1.10 tags=["x"] sizes=null',
            {"text": "1.10", "count": 1, "tags": ["x"], "sizes": None},
        ),
    ],
)
def test_arguments_are_typed_by_the_schema(cli, words, sent):
    cli.servers(s=fake(tools=TYPED))
    cli.write(cli.workspace / "file.txt", "\ufeffhéllo\r\n")
    assert cli("call", "mcp_s_t", *words.split(), stdin='{"text": "loses", "count": 1,}').json == sent


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("t count=1", '"text" must be given'),
        ("t txet=a", 'did you mean "text"?'),
        ("t text=a count=many", "count: 'many' is not of type 'integer'"),
        ("t text=a colour=gren", 'did you mean "green"?'),
        ("t text=a text=b", "given 2 times"),
        ("t text=@gone", "cannot read gone"),
        ("t --args [1]", "must be a JSON object"),
        ("tt text=a", 'did you mean "t"?'),
        ("text=a", "say which tool"),
    ],
)
def test_a_mistake_is_caught_before_sending(cli, log, words, says):
    cli.servers(s=fake(tools=TYPED, log=log))
    assert says in cli("call", "s", *words.split(), code=1 if words.startswith("tt") else 2).err
    assert "tools/call" not in methods(log)


def test_a_remote_ref_is_never_fetched(cli, web):
    canary = web()
    cli.servers(
        s=fake(tools=[tool("t", inputSchema={"type": "object", "properties": {"a": {"$ref": canary.url}}})])
    )
    assert cli("call", "s", "t", "a=1").json == {"a": 1}
    assert canary.seen == []


def test_only_a_possible_owner_starts_and_a_collision_is_not_guessed(cli, log):
    cli.servers(
        a=fake(tools=[tool("b_c"), tool("b_d"), {"name": "bad", "inputSchema": "x"}]),
        a_b=fake(tools=[tool("c")]),
        other=fake(log=log),
    )
    assert cli("call", "mcp_a_b_d").json == {}
    assert "[tool-collision]" in cli("call", "mcp_a_b_c", code=1).err
    assert cli("call", "a_b", "c").json == {}
    assert "inputSchema is not an object" in cli("call", "mcp_a_bad", code=1).err
    assert not log.exists()


def test_results_print_as_they_are(cli):
    exact = "s3cret-value [b]\t\x1b[1m é"
    odd = {"content": [text(exact), {"type": "new-kind", "x": None}], "_meta": {"a": None}, "extra": 1}
    cli.servers(
        plain=returning(text(exact), text("two\n")) | {"env": {"TOKEN": "s3cret-value"}},
        odd=fake(results={"tools/call": odd}),
        structured=returning(structuredContent={"a": 1}),
        wrapped=returning(text("5"), structuredContent={"result": 5}),
        failing=returning(text("no such row"), isError=True),
    )
    assert cli("call", "plain", "echo").out == f"{exact}\ntwo\n"
    assert cli("call", "odd", "echo", "--json").json == odd
    assert cli("call", "structured", "echo").json == {"a": 1}
    assert cli("call", "wrapped", "echo").out == "5\n"
    failed = cli("call", "failing", "echo", code=1)
    assert (failed.out, "no such row" in failed.err) == ("", True)
    assert cli("call", "failing", "echo", "--json", code=1).json["isError"] is True


def test_images_go_to_files(cli):
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(b"\x89PNG").decode()}
    blob = {"type": "resource", "resource": {"uri": "file:///../../x", "blob": "AAE="}}
    cli.servers(s=returning(text("here"), image, blob))
    assert "image/png, 4 bytes. --output saves it" in cli("call", "s", "echo").err
    assert cli("call", "s", "echo", "--output", "out/").out == "here\n"
    cli("call", "s", "echo", "-o", "a.png")
    written = {p.relative_to(cli.workspace).as_posix(): p.read_bytes() for p in cli.workspace.rglob("*.*")}
    assert written == {
        "out/echo-1.png": b"\x89PNG",
        "out/echo-1.bin": b"\0\1",
        "a.png": b"\x89PNG",
        "a-2.bin": b"\0\1",
    }
    for unusable in ("no/such/a.png", "/dev/stdout"):
        cli("call", "s", "echo", "-o", unusable, code=2)


def test_a_crash_in_a_call_says_why_and_is_not_retried(cli, log, web):
    dropping = web(lambda handler, seen: seen.step == "tools/call")
    cli.servers(s=fake(exit_on=["tools/call"], stderr="boom\n", log=log), remote={"url": dropping.url})
    error = cli("call", "s", "echo", "--json", code=1).json["error"]
    assert (error["code"], error["exit_status"], error["stderr"]) == ("exited", 4, "boom")
    assert "[disconnected]" in cli("call", "remote", "echo", code=1).err
    assert methods(log).count("tools/call") == dropping.steps.count("tools/call") == 1


def test_a_call_to_a_forgotten_session_is_sent_again_on_a_new_one(cli, web):
    server = web(
        lambda h, seen: seen.step == "tools/call" and server.steps.count("initialize") == 1 and h.answer(404)
    )
    cli.servers(s={"url": server.url})
    assert cli("call", "s", "echo", "a=1").json == {"a": 1}
    assert server.steps.count("initialize") == server.steps.count("tools/call") == 2


@pytest.mark.parametrize("sse", [None, 405])
def test_a_timeout_cancels_over_http(cli, web, sse):
    release = threading.Event()
    server = web(
        lambda h, seen: seen.step == "tools/call" and (h.answer(202) if sse else release.wait()), sse=sse
    )
    cli.servers(s={"url": server.url, "read_timeout": 0.1})
    assert "within 0.5 s" in cli("call", "s", "echo", "--timeout", 0.5, code=1).err
    release.set()
    assert "notifications/cancelled" in server.steps


@posix_only
@pytest.mark.parametrize("protocol", ["2025-11-25", "2026-07-28"])
def test_ctrl_c_cancels_and_leaves_nothing(cli, log, protocol):
    cli.servers(s=fake(ignore=["tools/call"], log=log, protocol=protocol))
    with cli.start("call", "s", "echo") as process:
        wait_until(lambda: "tools/call" in methods(log), "the call")
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=DEADLINE)
    call, cancellation = [event for event in events(log) if "method" in event][-2:]
    assert (process.returncode, cancellation["params"]["requestId"]) == (130, call["id"])
    assert not any(map(is_running, pids(log)))


@posix_only
def test_progress_shows_as_a_bar(cli):
    cli.servers(s=fake(progress="[red]indexing", ignore=["tools/call"]))
    with Terminal(cli, "call", "s", "echo") as terminal:
        terminal.expect("25%")
        terminal.expect("[red]indexing")


@pytest.mark.parametrize("protocol", ["2025-11-25", "2026-07-28"])
def test_without_a_terminal_input_is_declined_or_defaulted(cli, protocol):
    cli.servers(s=fake(ask=FORM, protocol=protocol))
    declined = cli("call", "s", "echo")
    assert declined.json == {"action": "decline"}
    assert "Declined: there is no terminal" in declined.err
    assert cli("call", "s", "echo", "--accept-defaults").json == {
        "action": "accept",
        "content": {"name": "me"},
    }


@posix_only
@pytest.mark.parametrize("protocol", ["2025-11-25", "2026-07-28"])
def test_input_is_asked_on_a_terminal_and_the_wait_is_not_timed(cli, protocol):
    cli.servers(s=fake(ask=FORM, protocol=protocol))
    with Terminal(cli, "call", "s", "echo", "--timeout", 2) as terminal:
        terminal.expect("Who are you?")
        with pytest.raises(subprocess.TimeoutExpired):
            terminal.process.wait(2.5)
        for prompt, answer in [("Answer it?", "y"), ('["me"]', ""), ("age?", "old"), ("not of type", "7")]:
            terminal.expect(prompt)
            terminal.type(answer)
        assert terminal.finish() == 0
    assert json.dumps({"action": "accept", "content": {"name": "me", "age": 7}}) in terminal.text


def test_tools_shows_signatures_schemas_and_searches(cli, log):
    cli.servers(
        a=fake(tools=[tool("t", inputSchema=SCHEMA, annotations={"readOnlyHint": True})], log=log),
        git=fake(
            tools=[
                tool("log", description="Shows commits of a branch."),
                tool("createBranch"),
                tool("zh", description="查询数据库"),
            ]
        ),
    )
    assert "not-cached" in cli("tools", "--cached", code=1).err
    assert cli("tools").out.splitlines()[0] == (
        "mcp_a_t(text: string, count?: integer, ratio?: number, flag?: boolean, tags?: string[], "
        'sizes?: integer[]|null, note?: string|null, size?: integer, colour?: "red"|"green", config?: object, '
        "any?: any)  [read-only]  Does t."
    )
    log.unlink()
    assert '"minimum": 0' in cli("tools", "a", "--schema", "--cached").out
    for query, found in {
        "branches": ["createBranch", "log"],
        "数据": ["zh"],
        "comm": ["log"],
        "nothing": [],
    }.items():
        assert [
            t["tool"] for t in cli("tools", "--cached", "--json", "--search", query).json["tools"]
        ] == found
    assert not log.exists()


@pytest.fixture
def library(cli):
    """A server with a resource and a prompt, one with neither, and one that fails."""
    results = {
        "resources/list": {"resources": [{"uri": "a://1", "name": "one"}, {"name": "no uri"}]},
        "resources/read": {"contents": [{"uri": "a://1", "text": "no line end"}]},
        "prompts/list": {"prompts": [{"name": "greet", "arguments": [{"name": "who", "required": True}]}]},
        "prompts/get": {"messages": [{"role": "user", "content": text("Hello")}]},
    }
    cli.servers(
        s=fake(capabilities={"resources": {}, "prompts": {}}, results=results), bare=fake(), dead=fake(exit=1)
    )


@pytest.mark.usefixtures("library")
def test_resources_lists_the_sound_ones_and_reports_the_rest(cli):
    listed = cli("resources", "--json", code=1).json
    assert listed["resources"] == [{"uri": "a://1", "name": "one", "server": "s"}]
    assert [found["code"] for found in listed["diagnostics"]] == ["invalid-item"]


@pytest.mark.usefixtures("library")
def test_read_prints_a_resource_as_it_is_even_in_plan_mode(cli):
    assert cli("read", "s", "a://1", "--mode", "plan").out == "no line end"


@pytest.mark.usefixtures("library")
def test_prompts_lists_each_with_its_arguments(cli):
    assert cli("prompts", "s", "bare").out == "s greet(who: string)\n"


@pytest.mark.usefixtures("library")
def test_prompt_prints_the_messages(cli):
    assert cli("prompt", "s", "greet", "who=007").out == "Hello\n"


@pytest.mark.usefixtures("library")
def test_prompt_names_a_missing_argument_or_the_nearest_prompt(cli):
    assert '"who" must be given' in cli("prompt", "s", "greet", code=2).err
    assert 'did you mean "greet"?' in cli("prompt", "s", "gret", code=1).err
