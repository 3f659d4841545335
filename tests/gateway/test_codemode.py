import subprocess
import threading

import pytest

from support.fakes import fake, methods
from support.harness import DEADLINE, posix_only
from support.servers.fake import tool
from support.terminal import Terminal


def run(cli, code, *flags, **options):
    result = cli("run", "-", "--json", *flags, stdin=code, code=None, **options)
    assert result.code == (0 if result.json.get("success") else 1)
    return result.json


def returned(cli, code, *flags):
    body = run(cli, code, *flags)["body"]
    assert "error" not in body
    return body["return"]


def test_the_result_has_codewhales_shape(cli):
    image = {"type": "image", "mimeType": "image/png", "data": "AAAA"}
    cli.servers(s=fake(), pic=fake(results={"tools/call": {"content": [image]}}))
    cli.write(cli.workspace / "a.txt", "needle\n")
    code = """
        log("start", {a: 1});
        const echo = await tools.call("mcp_s_echo", {text: "中\\0文"});
        const [pic, found, search, failed] = await parallel([
            () => tools.call("mcp_pic_echo"),
            () => tools.call("search", {pattern: "needle"}),
            () => tools.call("tool_search", {query: "mcp_s_echo"}),
            () => tools.call("nope"),
        ]);
        const doubled = await pipeline([1, 2], x => x * 2, x => x + 1);
        export default [JSON.parse(echo.content.content[0].text).text, echo.truncated, pic.content.content,
                found.content.total_matches, search.content.tools[0].name, failed, doubled];
    """
    result = run(cli, code, "--allow", "mcp_*")
    shown = [{"type": "image", "mimeType": "image/png"}]
    assert result["body"] == {
        "return": ["中\0文", None, shown, 1, "mcp_s_echo", None, [3, 5]],
        "return_truncated": None,
    }
    assert (result["nested_calls"], result["log"]) == (5, ['start {"a":1}'])
    assert result["calls"][0].keys() == {"seq", "tool", "decision", "status", "ok", "elapsed_ms", "bytes"}
    assert [call["status"] for call in result["calls"]] == ["ok"] * 4 + ["refused"]
    assert cli("run", cli.write(cli.root / "a.js", '\ufeffreturn "plain"\r\n')).out == "plain\n"


def test_a_program_can_reach_nothing_else(cli):
    code = """
        const throws = (f) => { try { f() } catch { return true } };
        return [[typeof require, typeof process, typeof fetch, typeof std, typeof os, typeof setTimeout],
                [throws(() => Date.now()), throws(() => new Date()), throws(Math.random), throws(task)],
                await import("os").then(() => false, () => true)];
    """
    assert returned(cli, code) == [["undefined"] * 6, [True] * 4, True]


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("while (true) { try { for (;;); } catch {} }", "CPU time"),
        ("while (true) await null", "CPU time"),
        ("for (;;) new Promise(() => { for (;;); })", "CPU time"),
        ("const a = []; for (;;) a.push(new Array(1e5).fill(1))", "out of memory"),
        ("const f = () => f(); f()", "stack"),
        ("await new Promise(() => {})", "nothing will settle"),
        ("return (", "SyntaxError"),
        ("return 1 +", "(past the end of the program)"),
        ("\n\nlet = = 3", "(line 3)"),
        ("const a = 1;\nreturn new Date()", "Date is not available in a program (line 2)"),
        ("const a = {}; a.a = a; return a", "circular"),
    ],
)
def test_a_runaway_or_broken_program_ends_in_a_clear_error(cli, code, says):
    assert says in run(cli, code, env={"MCPCTL_CODE_CPU_SECONDS": "0.5"})["body"]["error"]


def test_fifty_calls_four_at_once_and_16_kib(cli, web):
    together, counting, running = threading.Barrier(4), threading.Lock(), [0]

    def four_at_once(_handler, seen):
        if seen.step == "tools/call":
            with counting:
                running.append(running[-1] + 1)
            if seen.message["params"]["arguments"]["n"] < 48:
                together.wait(DEADLINE)
            with counting:
                running.append(running[-1] - 1)

    cli.servers(s={"url": web(four_at_once).url})
    code = """
        const calls = Array.from({length: 51}, (_, n) => tools.call("mcp_s_echo", {n}).then(() => "ok", e => e.kind));
        return await Promise.all(calls);
    """
    assert returned(cli, code, "--allow", "*") == ["ok"] * 50 + ["admission"]
    assert max(running) == 4
    body = run(cli, 'return "é".repeat(9000)')["body"]
    assert (body["return"], body["return_truncated"]["original_bytes"]) == ("é" * 4096, 18002)
    assert "64 KiB" in cli("run", "-", stdin="//" + "x" * 65536, code=1).err


def test_each_nested_call_passes_the_gate_and_a_refusal_can_be_caught(cli, log):
    failing = {"tools/call": {"content": [{"type": "text", "text": "bad"}], "isError": True}}
    cli.servers(s=fake(tools=[tool("denied"), tool("unlisted")], log=log), f=fake(results=failing))
    rules = [("mcp_s_denied", "deny"), ("file_read", "deny"), ("execute_tools", "allow")]
    cli.write(
        cli.home / "permissions.toml", "".join(f'[[rules]]\ntool = "{t}"\naction = "{a}"\n' for t, a in rules)
    )
    code = """
        const names = ["mcp_s_denied", "mcp_s_unlisted", "file_read", "execute_tools", "mcp_f_echo"];
        return await Promise.all(names.map(name => tools.call(name).catch(error => error.kind)));
    """
    assert returned(cli, code, "--allow", "mcp_s_denied", "--allow", "mcp_f_*") == ["admission"] * 4 + [
        "agent"
    ]
    assert "tools/call" not in methods(log)
    assert "Plan mode" in cli("run", "-", "--mode", "plan", stdin="return 1", code=1).err


@posix_only
def test_an_ask_pauses_the_program_and_its_clock(cli):
    cli.servers(s=fake(), hang=fake({"always_allow_tools": ["echo"]}, ignore=["tools/call"]))
    cli.write(cli.home / "config.toml", "[tui]\nturn_wall_clock_secs = 1")
    assert run(cli, 'await tools.call("mcp_hang_echo")')["body"]["timed_out"] is True
    cli.write(cli.workspace / "a.txt", "text")
    cli.write(cli.home / "permissions.toml", '[[rules]]\ntool = "file_read"')
    program = cli.write(cli.root / "a.js", 'await tools.call("file_read", {path: "a.txt"}); return "done"')
    cli.write(cli.home / "config.toml", "[tui]\nturn_wall_clock_secs = 3")
    with Terminal(cli, "run", program) as terminal:
        terminal.expect("Run it?")
        with pytest.raises(subprocess.TimeoutExpired):
            terminal.process.wait(3.5)
        terminal.type("o")
        terminal.expect("done")


@posix_only
def test_always_at_the_prompt_is_saved_as_a_rule(cli):
    cli.servers(s=fake())
    cli.write(cli.home / "permissions.toml", "# mine\n")
    program = cli.write(
        cli.root / "a.js", 'await tools.call("mcp_s_echo"); await tools.call("mcp_s_echo"); return "done"'
    )
    with Terminal(cli, "run", program) as terminal:
        terminal.expect("[o]nce, [a]lways, [N]o:")
        terminal.type("a")
        assert terminal.finish() == 0
    saved = (cli.home / "permissions.toml").read_text("utf-8")
    assert saved.split() == ["#", "mine", "[[rules]]", "tool", "=", '"mcp_s_echo"', "action", "=", '"allow"']


def test_without_the_engine_it_says_what_to_install(cli):
    hiding = cli.write(cli.root / "site" / "sitecustomize.py", "import sys; sys.modules['quickjs'] = None")
    error = cli("run", "-", "--json", stdin="return 1", env={"PYTHONPATH": str(hiding.parent)}, code=1).json[
        "error"
    ]
    assert error["code"] == "no-engine"
    assert "quickjs-ng" in error["hint"]


def test_a_shell_gets_the_whole_returned_value(cli):
    cli.servers()
    result = cli("run", "-", stdin='return {s: "x".repeat(200000)}')
    assert (result.json, result.err) == ({"s": "x" * 200_000}, "")


def test_a_program_gets_a_large_result_whole_and_an_error_past_the_limit(cli):
    cli.servers(s=fake())
    code = """
        // Results earn the memory that it takes to build the larger arguments.
        await tools.call("mcp_s_echo", {text: "x".repeat(4 << 20)});
        const text = "x".repeat(16 << 20);
        const big = await tools.call("mcp_s_echo", {text});
        const error = await tools.call("mcp_s_echo", {text: "x".repeat(41 << 20)}).catch(String);
        return [JSON.parse(big.content.content[0].text).text === text, big.truncated, error];
    """
    is_whole, truncated, error = returned(cli, code, "--allow", "*")
    assert (is_whole, truncated) == (True, None)
    assert "limit of 40 MiB" in error


def test_a_tool_that_is_out_of_memory_keeps_its_own_error(cli):
    failing = {"content": [{"type": "text", "text": "CUDA out of memory"}], "isError": True}
    cli.servers(s=fake(results={"tools/call": failing}))
    body = run(cli, 'await tools.call("mcp_s_echo")', "--allow", "*")["body"]
    assert "CUDA out of memory" in body["error"]


def test_calls_that_a_program_does_not_await_are_made(cli, log):
    cli.servers(s=fake(log=log))
    code = """
        [1, 2, 3].forEach(async n => { await tools.call("mcp_s_echo", {n}); await tools.call("mcp_s_echo") });
        return "done";
    """
    assert returned(cli, code, "--allow", "*") == "done"
    assert methods(log).count("tools/call") == 6


def test_a_call_that_fails_after_the_program_has_returned_is_named(cli):
    cli.servers(s=fake())
    result = cli("run", "-", stdin='tools.call("mcp_s_nope"); return "done"')
    assert "mcp_s_nope failed after the program had returned" in result.err
