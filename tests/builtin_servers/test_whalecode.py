"""`serve --whalecode`, against a stand-in for the Runtime API."""

import json
import re
import socket
import threading

import pytest

from mcpctl.base.paths import Paths
from mcpctl.builtin_servers.whalecode import open_windows, selection
from mcpctl.builtin_servers.whalecode.backend import Model
from mcpctl.errors import McpctlError
from support.harness import DEADLINE, posix_only, wait_until
from support.runtime_api import POSTURES, TOKEN, Runtime
from support.wire import Wire


@pytest.fixture
def runtimes(cli):
    started = []

    def start(workspace=cli.workspace, **options):
        started.append(Runtime(workspace, **options))
        return started[-1]

    yield start
    for runtime in started:
        runtime.close()


each_version = pytest.mark.parametrize("api", POSTURES, indirect=True)


@pytest.fixture
def api(cli, runtimes, request):
    runtime = runtimes(version=getattr(request, "param", "0.10.3"))
    list_windows(cli, window("main", runtime.origin))
    return runtime


@pytest.fixture
def closed_url():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def window(name, url, *folders, **more):
    keys = {"url": url, "workspace_folders": [*map(str, folders)], **more}
    return f"[windows.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def list_windows(cli, *tables):
    return cli.write(cli.home / "mcpctl" / "windows.toml", "".join(tables))


def serve(cli, **env):
    # With a token and no file, the server would contact the default port.
    assert (cli.home / "mcpctl" / "windows.toml").exists()
    return Wire(cli.start("serve", "--whalecode", env={"CODEWHALE_RUNTIME_TOKEN": TOKEN, **env}))


def data(result):
    assert TOKEN not in json.dumps(result)
    value = result["structuredContent"]
    assert json.loads(result["content"][0]["text"]) == value
    assert result["isError"] == ("error" in value)
    return value


def run(wire, text="hi", **arguments):
    return data(wire.call("run_agent", text=text, **arguments))


def cancel(wire, run_id, **arguments):
    return data(wire.call("cancel_run", runId=run_id, **arguments))


def begin(wire, text):
    return wire.begin("tools/call", name="run_agent", arguments={"text": text}, _meta={"progressToken": "p"})


def progress(wire):
    return [note["params"] for note in wire.notifications if note["method"] == "notifications/progress"]


def interrupts(api):
    return [path for path, _ in api.posts if path.endswith("/interrupt")]


@each_version
def test_a_run_gives_the_answer_and_the_finished_tools(cli, api):
    text = "解释" * 200
    with serve(cli) as wire:
        assert wire.names() == ["list_sessions", "run_agent", "cancel_run"]
        result = run(wire, text, mode="plan")
        assert "run_agent" in wire.call("run_agnet")["error"]["message"]
    (turn,) = api.turns
    assert result == {
        "runId": turn["id"],
        "conversationId": turn["thread_id"],
        "sessionId": "main",
        "status": "finished",
        "model": "deepseek::deepseek-v4-flash",
        "assistantText": f"you said {text}",
        "toolSummary": ["search ok: 3 results", "write_file failed: read-only"],
        "needsApproval": False,
    }
    settings = {"model": "deepseek-v4-flash", "mode": "plan", "permission_posture": "ask"}
    assert [body for _, body in api.posts] == [
        {"workspace": str(cli.workspace), **settings},
        {"prompt": text, **settings},
    ]


def test_a_model_on_a_later_page_of_a_named_provider_is_found(cli, api):
    api.models, api.provider_name = {"custom": [f"m{n}" for n in range(250)]}, "my lab"
    with serve(cli) as wire:
        first, second = run(wire, model="m249"), run(wire, model="m100")
        assert (first["model"], second["model"]) == ("custom::m249", "custom::m100")
        assert first["conversationId"] == second["conversationId"]
        assert api.posts[0][1].items() >= {"model_provider": "custom", "model_provider_id": "my lab"}.items()
        endless = json.dumps({"models": [], "nextCursor": "again"})
        api.before = lambda handler, seen: "/models" in seen.path and handler.answer(200, endless)
        assert run(wire)["code"] == "too-large"


def test_only_live_windows_are_sessions(cli, runtimes, closed_url, web):
    other = web(lambda handler, seen: handler.answer(200, "<html>", "text/html"))
    list_windows(
        cli,
        window("live", (live := runtimes()).origin),
        window("closed", closed_url),
        window("wrong", runtimes(token="another-token").origin),
        window("unset", live.origin, token_env_var="UNSET_TOKEN"),
        window("pasted", live.origin, token_env_var="PASTED_TOKEN"),
        window("other", other.origin),
        window("relative", runtimes(".").origin),
    )
    with serve(cli, PASTED_TOKEN="two\nlines") as wire:
        result = data(wire.call("list_sessions"))
        assert 'add UNSET_TOKEN to the "env"' in run(wire, sessionId="unset")["error"]
    folders = [str(cli.workspace)]
    assert result["sessions"] == [{"sessionId": "live", "url": live.origin, "workspaceFolders": folders}]
    codes = [re.search(r"\[([\w-]+)\]", row["error"])[1] for row in result["unavailable"]]
    assert codes == ["window-closed", "unauthorized", "no-token", "bad-token", "bad-answer", "no-folder"]


def test_with_no_window_the_result_says_how_to_add_one(cli):
    with Wire(cli.start("serve", "--whalecode")) as wire:
        listed, failed = data(wire.call("list_sessions")), run(wire)
    assert listed["sessions"] == failed["sessions"] == []
    assert "windows.toml" in listed["hint"]
    assert "CODEWHALE_RUNTIME_TOKEN" in failed["error"]


def test_a_window_is_chosen_by_id_or_by_whole_segments(cli, runtimes, closed_url):
    project, shared, locked = (cli.root / name for name in ("proj", "shared", "locked"))
    first = runtimes()
    list_windows(
        cli,
        window("a", first.origin, shared, project),
        window("b", runtimes().origin, shared, locked),
        window("closed", closed_url, project),
        window("wrong", runtimes(token="another-token").origin, locked),
    )
    with serve(cli) as wire:
        assert run(wire, workspace=str(project / "src"))["sessionId"] == "a"
        assert first.posts[0][1]["workspace"] == str(project)
        assert run(wire, workspace="../proj")["sessionId"] == "a"
        assert run(wire, workspace=str(project), sessionId="b")["sessionId"] == "b"
        for workspace in (f"{project}-extra", f"{project}/..", ""):
            assert run(wire, workspace=workspace)["code"] == "no-window"
        several, unknown = run(wire, workspace=str(shared)), run(wire, sessionId="c")
        assert run(wire, workspace=str(locked))["code"] == "several-windows"
    assert (several["code"], unknown["code"]) == ("several-windows", "no-window")
    for result in (several, unknown):
        assert [row["sessionId"] for row in result["sessions"]] == ["a", "b"]


@each_version
def test_conversations(cli, api):
    elsewhere = api.add_thread(workspace=str(cli.root / "elsewhere"), permission_posture="ask")["id"]
    relative = api.add_thread(workspace=".", permission_posture="ask")["id"]
    task = api.add_thread(task_id="task_1", permission_posture="ask")["id"]
    with serve(cli) as wire:
        first = run(wire, "one")["conversationId"]
        assert first not in (elsewhere, relative, task)
        again = run(wire, "two")
        assert (again["conversationId"], again["assistantText"]) == (first, "you said two")
        assert run(wire, newChat=True, conversationId=first)["conversationId"] != first
        assert run(wire, conversationId=first)["conversationId"] == first
        for wanted in ("thr_none", "../providers", elsewhere, relative):
            assert run(wire, conversationId=wanted)["code"] == "no-conversation"
        api.add_turn(first, "hang")
        assert run(wire)["code"] == "busy"


def test_a_conversation_that_accepts_edits_is_never_used(cli, api):
    users = api.add_thread()
    with serve(cli) as wire:
        refused = run(wire, conversationId=users["id"])
        assert (refused["code"], api.posts) == ("unguarded-conversation", [])
        assert "set its permissions to Ask" in refused["error"]
        ours = run(wire)["conversationId"]
        api.add_turn(users["id"], "later")
        assert run(wire)["conversationId"] == ours != users["id"]
    assert api.details[ours]["thread"]["permission_posture"] == "ask"
    assert users["permission_posture"] == "accept_edits"


def test_nothing_runs_if_a_new_conversation_is_not_set_to_ask(cli, api):
    thread = json.dumps(api.add_thread())
    api.before = lambda handler, seen: seen.path == "/v1/threads" and handler.answer(201, thread)
    with serve(cli) as wire:
        assert run(wire, newChat=True)["code"] == "unguarded-conversation"
    assert api.turns == []


@each_version
def test_a_conversation_that_would_not_ask_is_refused(cli, api):
    settings = [{"auto_approve": True}, {"trust_mode": True}, {"mode": "yolo", "permission_posture": None}]
    settings += [{"permission_posture": posture} for posture in ("full_access", "auto_review")]
    with serve(cli) as wire:
        for setting in settings:
            thread = api.add_thread(**{"permission_posture": "ask"} | setting)
            assert run(wire)["code"] == "unguarded-conversation"
            assert run(wire, conversationId=thread["id"], mode="plan")["code"] == "unguarded-conversation"
        assert api.posts == []
        assert run(wire, newChat=True)["status"] == "finished"


def test_bad_arguments_reach_no_window(cli, api):
    bad = [{"text": " "}, {"timeoutMs": 0}, {"timeoutMs": "1"}, {"auto_approve": True}, {"workspace": "\0"}]
    with serve(cli) as wire:
        for arguments in bad:
            assert run(wire, **arguments)["code"] == "bad-arguments"
        for mode in ("ask", "multitask", "project", "debug", "yolo", "bypass", "4", "operate"):
            assert mode in run(wire, mode=mode)["error"]
        assert cancel(wire, "")["code"] == "bad-arguments"
    assert api.seen == []


def test_the_model_is_one_of_the_conversations_provider(cli, api):
    api.models["router"] = ["moonshot/Kimi-26"]
    api.add_thread(model_provider="router", permission_posture="ask")
    with serve(cli) as wire:
        assert run(wire)["model"] == "router::moonshot/Kimi-26"
        assert "model not available: kimi-26" in run(wire, model="kimi-26", newChat=True)["error"]
    assert len(api.details) == 1


@pytest.mark.parametrize(
    ("offered", "wanted", "expected"),
    [
        ("kimi-26 qwen3-5-397b deepseek-v4-flash", None, "deepseek-v4-flash"),
        ("kimi-26 q/qwen3-5-397b", None, "q/qwen3-5-397b"),
        ("auto other", None, "no-model"),
        ("auto other", "AUTO", "no-model"),
        ("a/x b/x", "P::B/X", "b/x"),
        ("a/x x", "x", "x"),
        ("a/x b/x", "x", "several-models"),
    ],
)
def test_model_matching(offered, wanted, expected):
    try:
        found = selection.model([Model("p", name) for name in offered.split()], wanted).id
    except McpctlError as error:
        found = error.code
    assert found == expected


def test_a_timeout_approves_nothing_and_leaves_the_run_going(cli, api):
    with serve(cli) as wire:
        result = run(wire, "approve", timeoutMs=1500)
        assert (result["status"], result["needsApproval"], result["pendingApproval"]) == (
            "timeout",
            True,
            True,
        )
        assert "exec_shell: run make" in result["error"]
        assert len(api.posts) == 2
        assert sum(seen.path.endswith(result["conversationId"]) for seen in api.seen) <= 4
        assert cancel(wire, result["runId"])["status"] == "cancelled"
        asked = run(wire, "question", timeoutMs=1500)
    assert not asked["pendingApproval"]
    assert "answer" in asked["error"]


def test_progress_carries_the_id_by_which_a_run_is_cancelled(cli, api):
    with serve(cli) as wire:
        reply = begin(wire, "hang")
        run_id = re.match(r"runId=(\S+)", wait_until(lambda: progress(wire), "progress")[0]["message"])[1]
        assert cancel(wire, run_id) == {
            "ok": True,
            "runId": run_id,
            "status": "cancelled",
            "sessionId": "main",
        }
        result = data(reply.result(DEADLINE)["result"])
    assert (result["status"], result["assistantText"], result["toolSummary"]) == ("cancelled", "so far", [])
    steps = [note["progress"] for note in progress(wire)]
    assert steps == sorted(set(steps))


def test_cancel_run_asks_each_window(cli, runtimes, closed_url):
    first, second = runtimes(), runtimes()
    # They share one store, as two servers with one home do.
    first.details = second.details
    list_windows(cli, window("closed", closed_url), window("a", first.origin), window("b", second.origin))
    thread = second.add_thread()["id"]
    ended, going = second.add_turn(thread, "hi")["id"], second.add_turn(thread, "hang")["id"]
    with serve(cli) as wire:
        assert cancel(wire, ended, sessionId="b") == {
            "ok": True,
            "runId": ended,
            "status": "finished",
            "sessionId": "b",
        }
        assert second.posts == []
        result = cancel(wire, going)
        assert (result["status"], result["sessionId"]) == ("cancelled", "b")
        assert cancel(wire, "turn_none")["error"].startswith("run not found: turn_none")
        assert cancel(wire, going, sessionId="c")["code"] == "no-window"


def test_a_run_that_ends_just_before_the_interrupt_keeps_its_status(cli, api):
    turn = api.add_turn(api.add_thread()["id"], "hang")
    api.before = lambda handler, seen: seen.verb == "POST" and turn.update(status="completed")
    with serve(cli) as wire:
        assert cancel(wire, turn["id"])["status"] == "finished"


@pytest.mark.parametrize("how", ["cancel", "leave", pytest.param("signal", marks=posix_only)])
def test_a_request_that_is_given_up_interrupts_its_turn(cli, api, how):
    with serve(cli) as wire:
        reply = begin(wire, "hang")
        wait_until(lambda: progress(wire), "progress")
        if how == "cancel":
            wire.send(method="notifications/cancelled", params={"requestId": reply.id})
            wait_until(lambda: interrupts(api), "the interrupt")
        elif how == "signal":
            wire.process.terminate()
            wire.process.wait(DEADLINE)
    assert len(interrupts(api)) == 1


def test_cancelling_while_the_turn_starts_interrupts_it_too(cli, api):
    go = threading.Event()
    api.before = lambda handler, seen: seen.path.endswith("/turns") and not go.wait(DEADLINE)
    with serve(cli) as wire:
        reply = begin(wire, "hang")
        wait_until(lambda: len(api.posts) == 2, "the start")
        wire.send(method="notifications/cancelled", params={"requestId": reply.id})
        wire.request("ping")
        go.set()
        wait_until(lambda: interrupts(api), "the interrupt")


@pytest.mark.parametrize(("failures", "status"), [(2, "finished"), (3, "error")])
def test_polls_may_fail_twice_in_a_row(cli, api, failures, status):
    left = iter(range(1, failures + 1))
    api.before = lambda handler, seen: (
        seen.verb == "GET" and "/thr_" in seen.path and next(left, 0) and handler.answer(500)
    )
    with serve(cli) as wire:
        result = run(wire)
    assert (result["status"], result["runId"]) == (status, api.turns[0]["id"])


@pytest.mark.parametrize("token", [TOKEN, "zq", "password"])
def test_a_token_that_is_echoed_is_masked(cli, api, token):
    api.token = token
    with serve(cli, CODEWHALE_RUNTIME_TOKEN=token) as wire:
        assert run(wire, f"x{token}x")["assistantText"] == "you said x***x"
        failed = run(wire, "fail")
        assert (failed["status"], failed["error"]) == ("error", "the provider refused ***")
        body = {"error": {"message": f"bad {token}", "status": 400}}
        api.before = lambda handler, seen: seen.verb == "POST" and handler.answer(400, body)
        assert "HTTP 400: bad ***" in run(wire)["error"]
    assert token not in wire.err


def test_no_proxy_no_redirect_and_no_endless_answer(cli, api, web):
    other = web()
    with serve(cli, HTTP_PROXY=other.origin, ALL_PROXY=other.origin) as wire:
        assert run(wire)["status"] == "finished"
        api.before = lambda handler, seen: handler.answer(307, Location=other.origin)
        assert "HTTP 307" in run(wire, sessionId="main")["error"]
        api.before = lambda handler, seen: "threads" in seen.path and handler.answer(200, [b" " * 2**20] * 65)
        assert run(wire)["code"] == "too-large"
    assert other.seen == []


def test_a_broken_file_can_be_mended_while_serving(cli, api):
    list_windows(cli, "version = 2\n")
    with serve(cli) as wire:
        assert "windows.toml:1: version 2 is newer" in data(wire.call("list_sessions"))["error"]
        list_windows(cli, "\ufeffversion = 1\r\n", window("main", api.origin + "/").replace("\n", "\r\n"))
        assert run(wire)["status"] == "finished"
    assert "warning:" in wire.err


def paths_of(cli):
    return Paths(cli.home, cli.workspace, False, cli.workspace, cli.home / "config.toml")


def test_the_default_window_needs_a_token_and_no_file(cli, monkeypatch):
    monkeypatch.delenv("CODEWHALE_RUNTIME_TOKEN", raising=False)
    assert open_windows.load(paths_of(cli)) == []
    monkeypatch.setenv("CODEWHALE_RUNTIME_TOKEN", TOKEN)
    (default,) = open_windows.load(paths_of(cli))
    assert (default.id, default.url) == ("default", "http://127.0.0.1:7878")
    assert TOKEN not in repr(default)
    list_windows(cli)
    assert open_windows.load(paths_of(cli)) == []


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("version = true", 1, "whole number"),
        ("[[windows]]", 1, "table of its own"),
        ("[windows.a]", 1, "needs a url"),
        (window('"a b"', "http://localhost:1"), 1, "window's id"),
        (window("a", "http://example.invalid"), 2, "loopback"),
        (window("a", "localhost:1"), 2, "http://"),
        (window("a", "http://me:hunter2@localhost:1"), 2, "only a scheme"),
        (window("a", "http://localhost:1", "relative"), 3, "absolute paths"),
        (window("a", "http://localhost:1", token="hunter2"), 4, 'unknown key "token"'),
        (window("a", "http://localhost:1", token_env_var="hunter2"), 4, "name of a variable"),
        (window("a", "http://localhost:1") * 2, 4, "invalid TOML"),
    ],
)
def test_mistakes_in_the_file(cli, text, line, message):
    list_windows(cli, text)
    with pytest.raises(McpctlError, match=message) as caught:
        open_windows.load(paths_of(cli))
    assert caught.value.location.line == line
    assert "hunter2" not in caught.value.describe()
