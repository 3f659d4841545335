"""`mcpctl serve --mcp`, driven over its pipes as a client would."""

import asyncio
import hashlib
import json
import os
import signal
import stat

import psutil
import pytest

from support.harness import DEADLINE, posix_only, wait_until
from support.workspace import ALL_TOOLS, HELLO, RUNAWAY, WRITABLE, serving, snapshot


def fill(cli, contents):
    for name, content in contents.items():
        cli.write(cli.workspace / name, content)


def sha(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


@pytest.mark.parametrize(("mode", "protocol"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_sdk_client_lists_and_calls(cli, mode, protocol):
    from mcp import Client, StdioServerParameters

    fill(cli, {"a.txt": "héllo\n"})
    server = StdioServerParameters(command=cli.program, args=["mcp-server"], env=cli.env, cwd=cli.workspace)

    async def use():
        async with asyncio.timeout(DEADLINE), Client(server, mode=mode) as client:
            assert client.protocol_version == protocol
            tools = (await client.list_tools()).tools
            assert {t.name: t.annotations.read_only_hint for t in tools} == {
                "file_read": True,
                "search": True,
            }
            assert (
                (await client.call_tool("file_read", {"path": "a.txt"})).content[0].text.endswith("héllo\n")
            )
            assert "a.txt" in (await client.call_tool("search", {"pattern": "é"})).content[0].text
            assert (await client.call_tool("file_read", {"path": "none"})).is_error

    asyncio.run(use())


def test_the_server_names_itself_and_ends_quietly(cli):
    with serving(cli) as peer:
        assert peer.hello["serverInfo"]["name"] == "codewhale-mcp-server"
        assert peer.hello["protocolVersion"] == "2024-11-05"
    assert (peer.process.returncode, peer.stderr) == (0, "")


def test_only_the_tools_that_read_are_served_by_default(cli):
    with serving(cli) as peer:
        assert peer.tools() == ["file_read", "search"]
        assert peer.request("tools/call", name="file_write", arguments={})["error"]["code"] == -32602


@pytest.fixture
def reader(cli):
    """A server whose workspace has a file of each kind that `file_read` tells apart."""
    fill(
        cli,
        {
            "short.txt": "\ufeffone\r\ntwo\x0c\r\n",
            "long.txt": "".join(f"line {number}\n" for number in range(1, 601)),
            "wide.txt": "é" * 20_000 + "\n" + ("x" * 1000 + "\n") * 30,
            "empty.txt": "",
            "zero.bin": b"a\0b",
            "latin.txt": b"caf\xe9",
            "huge.txt": b"x" * (10 * 2**20 + 1),
        },
    )
    with serving(cli) as peer:
        yield peer
    assert (peer.process.returncode, peer.stderr) == (0, "")


def test_file_read_gives_a_short_file_whole_with_its_hash(cli, reader):
    digest = sha((cli.workspace / "short.txt").read_bytes())
    whole = f'content_hash="{digest}"\none\r\ntwo\x0c\r\n'
    assert reader.call("file_read", path="short.txt", start_line=None) == whole
    assert reader.call("file_read", file_path=str(cli.workspace / "short.txt")) == whole


def test_file_read_gives_the_range_of_lines_that_is_asked_for(cli, reader):
    digest = sha((cli.workspace / "short.txt").read_bytes())
    assert reader.call("file_read", path="short.txt", offset=2.0) == (
        f'<file path="short.txt" total_lines="2" shown_lines="2-2" truncated="false" '
        f'content_hash="{digest}">\n     2│ two\x0c\n</file>'
    )
    assert 'shown_lines="7-8"' in reader.call("file_read", path="long.txt", line_offset=7, n_lines=2)
    assert 'total_lines="0"' in reader.call("file_read", path="empty.txt", limit=1)


def test_file_read_cuts_long_output_and_says_where_to_go_on(reader):
    for arguments in ({}, {"max_lines": 9999}):
        window = reader.call("file_read", path="long.txt", **arguments)
        assert 'shown_lines="1-500" truncated="true" next_start_line="501"' in window
    cut = reader.call("file_read", path="wide.txt")
    assert 'next_start_line="2"' in cut
    assert cut.endswith("é… [line cut]\n</file>")
    assert 'shown_lines="2-17"' in reader.call("file_read", path="wide.txt", start_line=2)


def test_file_read_says_why_it_cannot_read_a_path(reader):
    for path, code in {
        "none.txt": "not-found",
        ".": "not-a-file",
        "zero.bin": "binary-file",
        "latin.txt": "encoding",
        "huge.txt": "too-large",
        "a\0b": "bad-path",
        "../home": "outside-workspace",
    }.items():
        reader.fails(code, "file_read", path=path)


def test_file_read_refuses_bad_arguments(reader):
    assert "not supported" in reader.fails("unsupported", "file_read", path="short.txt", pages="1-2")
    assert "600 lines" in reader.fails("bad-arguments", "file_read", path="long.txt", start_line=601)
    assert '"start_line"?' in reader.fails("bad-arguments", "file_read", path="long.txt", startline=1)
    for arguments in ({}, {"path": 1}, {"path": "a", "file_path": "b"}, {"path": "a", "start_line": 0}):
        reader.fails("bad-arguments", "file_read", **arguments)


SEARCHED = ["keep.log", "other/local.txt", "src/a.py", "src/deep/top.txt", "src/kept.log"]


@pytest.fixture
def searcher(cli):
    """A server whose workspace has "needle" in the files of `SEARCHED`, and in others that a search skips."""
    skipped = ["x.log", "top.txt", "out/a.txt", "src/local.txt", "src/x.log", "private.txt", "a.min.js"]
    fill(cli, dict.fromkeys([*SEARCHED, *skipped, "node_modules/p/i.js", ".git/config"], "needle\n"))
    fill(
        cli,
        {
            ".gitignore": "*.log\r\n!keep.log\r\n/top.txt\r\nout/\r\n\\\r\n",
            ".git/info/exclude": "private.txt\n",
            "src/.gitignore": "local.txt\n!kept.log\n",
            "binary.dat": b"needle\0",
            "latin.txt": b"needle \xe9",
            "huge.txt": b"needle\n" + b"x" * 10 * 2**20,
            "poem.txt": "\ufeffone\r\ntwo\r\nThree\r\nfour\r\n",
            "wide.txt": "x" * 5000 + "pin" + "y" * 5000,
            "many.txt": "hit\n" * 1500,
        },
    )
    with serving(cli, "--workspace", cli.workspace, cwd=cli.root) as peer:
        yield peer


def test_search_skips_ignored_binary_and_huge_files(searcher):
    assert searcher.files_with("needle") == SEARCHED


def test_search_keeps_to_the_path_and_the_globs(searcher):
    assert searcher.files_with("needle", path="src") == SEARCHED[2:]
    assert searcher.files_with("needle", path="src", include=["*.py", "src/deep/*"]) == SEARCHED[2:4]
    assert searcher.files_with("needle", include=["*.js"], exclude=["*.min.js"]) == ["node_modules/p/i.js"]


def test_search_looks_in_an_ignored_path_that_is_named_and_allowed(cli, searcher):
    searcher.fails("approval-needed", "search", pattern="needle", path="out")
    cli.write(cli.home / "permissions.toml", '[[rules]]\ntool = "search"\naction = "allow"\n')
    for named in ("out", "node_modules", "x.log"):
        assert len(searcher.files_with("needle", path=named)) == 1


def test_search_gives_each_match_with_the_lines_around_it(searcher):
    assert searcher.search("^three$", case_insensitive=True, include=["poem.*"]) == {
        "matches": [
            {
                "file": "poem.txt",
                "line_number": 3,
                "line": "Three",
                "context_before": ["one", "two"],
                "context_after": ["four"],
            }
        ],
        "total_matches": 1,
        "files_searched": 1,
        "truncated": False,
        "pods": [{"dir": ".", "mates": ["poem.txt (match)"], "mate_total": 1}],
        "pods_omitted": 0,
    }
    (match,) = searcher.search("^one$", context_lines=1)["matches"]
    assert match == {"file": "poem.txt", "line_number": 1, "line": "one", "context_after": "two"}


def test_search_limits_the_length_and_the_number_of_matches(searcher):
    (match,) = searcher.search("pin")["matches"]
    assert "xpiny" in match["line"]
    assert len(match["line"]) == 502
    capped = searcher.search("hit", max_results=5000, context_lines=0)
    assert (len(capped["matches"]), capped["truncated"]) == (1000, True)


def test_search_refuses_a_bad_pattern_or_path(searcher):
    searcher.fails("bad-pattern", "search", pattern="(")
    searcher.fails("not-found", "search", pattern="a", path="none")
    searcher.fails("outside-workspace", "search", pattern="a", path="..")


def test_search_imports_nothing_from_the_workspace(cli):
    hostile = "raise SystemExit('imported from the workspace')"
    fill(cli, {"a.txt": "needle\n", ".gitignore": "*.log\n", "pathspec.py": hostile})
    with serving(cli, "--workspace", cli.workspace, cwd=cli.root, env={"PYTHONPATH": "."}) as peer:
        assert peer.files_with("needle") == ["a.txt"]


@posix_only
def test_no_path_leaves_the_workspace_or_reaches_the_configuration(cli):
    work = cli.workspace
    outside = cli.write(cli.root / "outside" / "secret.txt", "needle")
    hidden = [".codewhale/mcp.json", "sub/.deepseek/x", "up/.CodeWhale/x", "dotfiles/rules.toml", "linked/x"]
    hidden += ["state/notes.txt", "servers.json.lock", ".servers.json.x.mcpctl"]
    fill(cli, dict.fromkeys([*hidden, "plain.txt"], "needle"))
    fill(cli, {"servers.json": '{"needle": 1}', ".git/config": "", "state/mcp_server.toml": WRITABLE})
    os.link(work / "servers.json", work / "hard.json")
    os.link(cli.write(cli.home / "mcpctl" / "logins.db", "needle"), work / "hard.db")
    (cli.home / "permissions.toml").symlink_to(work / "dotfiles" / "rules.toml")
    links = {"file": outside, "folder": outside.parent, "dangling": cli.root / "new", "loop": "loop"}
    links |= {"inner": "plain.txt", "config": ".codewhale", "hooks": ".git", ".deepseek": "linked"}
    for name, target in links.items():
        (work / name).symlink_to(target)
    os.mkfifo(work / "fifo")
    before = snapshot(cli.root)

    refused = dict.fromkeys(
        ["file", "folder/secret.txt", "dangling", "../outside/secret.txt", str(outside), "~/.codewhale/x"],
        "outside-workspace",
    )
    refused |= dict.fromkeys(
        [*hidden, "servers.json", "SERVERS.JSON", "hard.json", "hard.db", "config/new", "new/.codewhale/x"],
        "protected-path",
    )
    with serving(cli, "--config", work / "servers.json", env={"CODEWHALE_HOME": str(work / "state")}) as peer:
        for path, code in refused.items():
            peer.fails(code, "file_read", path=path)
            peer.fails(code, "search", pattern="needle", path=path)
            peer.fails(code, "file_write", path=path, content="x")
            peer.fails(code, "file_edit", path=path, search="needle", replace="x")
            peer.fails(code, "apply_patch", patch=f"--- /dev/null\n+++ {path}\n@@ -0,0 +1 @@\n+x\n")
        past_a_loop = peer.request("tools/call", name="file_read", arguments={"path": "loop/../file"})
        assert past_a_loop["result"]["isError"]
        for path in (".git/config", "hooks/pre-commit", "sub/.GIT"):
            peer.fails("protected-path", "file_write", path=path, content="x")
        peer.fails("unreadable-file", "file_read", path="fifo")
        assert peer.call("file_read", path="inner").endswith("needle")
        assert peer.files_with("needle", exclude=[]) == ["plain.txt"]
        assert snapshot(cli.root) == before

        os.link(cli.write(work / "state" / "later.json", "needle"), work / "later.json")
        peer.fails("protected-path", "file_read", path="later.json")


def test_the_home_folder_is_a_workspace_only_when_named(cli):
    cli.write(cli.user_home / "notes.txt", "needle")
    cli.write(cli.home / "secrets.json", "needle")
    with serving(cli, cwd=cli.user_home) as peer:
        assert peer.tools() == ["file_read", "search"]
        reason = peer.fails("no-workspace", "file_read", path="notes.txt")
        assert "home folder" in reason
        assert "--workspace" in reason
    with serving(cli, cwd=cli.root.anchor) as peer:
        assert "root" in peer.fails("no-workspace", "file_read", path=str(cli.user_home / "notes.txt"))
    with serving(cli, "--workspace", cli.user_home) as peer:
        assert peer.files_with("needle") == ["notes.txt"]
        peer.fails("protected-path", "file_read", path="~/.codewhale/secrets.json")


def test_a_listed_write_tool_is_withheld_until_approval_is_off(cli):
    settings = '[server]\nexpose_tools = ["search", "file_write", "shell"]\nrequire_aproval = false\n'
    cli.write(cli.user_home / ".deepseek" / "mcp_server.toml", settings)
    with serving(cli) as peer:
        assert peer.tools() == ["search"]
        reply = peer.request("tools/call", name="file_write", arguments={"path": "a", "content": ""})
        assert reply["error"]["code"] == -32001
        assert (
            peer.request("tools/call", name="file_read", arguments={"path": "a"})["error"]["code"] == -32602
        )
    assert snapshot(cli.workspace) == {}
    for notice in ("file_write is withheld", 'unknown tool "shell"', 'did you mean "require_approval"?'):
        assert notice in peer.stderr


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("[server\n", "mcp_server.toml:1:"),
        ("server = 1", "must be a table"),
        ('[server]\nexpose_tools = "search"', "must be a list"),
        ('[server]\nrequire_approval = "false"', "true or false"),
        ("[server]\nsearch_timeout = 31", "at most 30"),
    ],
)
def test_broken_settings_stop_the_server(cli, settings, complaint):
    cli.write(cli.home / "mcp_server.toml", settings)
    result = cli("serve", "--mcp", code=1)
    assert result.out == ""
    assert "mcp_server.toml" in result.err
    assert complaint in result.err


MIXED_LINE_ENDS = "\ufeffone\r\ntwo\r\nthree\nfour\r\n".encode()


def test_a_refused_write_or_edit_leaves_the_file_alone(cli):
    file = cli.write(cli.workspace / "a.txt", MIXED_LINE_ENDS)
    with serving(cli, settings=WRITABLE) as peer:
        assert peer.tools() == ALL_TOOLS
        peer.fails("unread-file", "file_edit", path="a.txt", search="one", replace="1")
        peer.call("file_read", path="a.txt")
        peer.fails("no-match", "file_edit", path="a.txt", search="five", replace="5")
        peer.fails("many-matches", "file_edit", path="a.txt", search="o", replace="0")
        peer.fails("stale-file", "file_write", path="a.txt", content="", expected_hash=sha(b"other"))
        peer.fails("binary-file", "file_write", path="a.txt", content="\0")
        peer.fails("too-large", "file_write", path="a.txt", content="x" * 10 * 2**20)
    assert snapshot(cli.workspace) == {file.name: MIXED_LINE_ENDS}


def test_an_edit_or_a_write_keeps_the_files_bom_line_ends_and_mode(cli):
    file = cli.write(cli.workspace / "a.txt", MIXED_LINE_ENDS)
    file.chmod(0o750)
    mode = file.stat().st_mode
    with serving(cli, settings=WRITABLE) as peer:
        peer.call("file_read", path="a.txt")
        peer.call("file_edit", path="a.txt", search="one\ntwo", replace="1\n2\n2½")
        peer.call("file_edit", path="a.txt", search="four", replace="4")
        assert file.read_bytes() == "\ufeff1\r\n2\r\n2½\r\nthree\n4\r\n".encode()
        peer.call("file_write", path="a.txt", content="x\ny\n", expected_hash=sha(file.read_bytes()))
        assert file.read_bytes() == "\ufeffx\r\ny\r\n".encode()
        assert file.stat().st_mode == mode
    assert set(snapshot(cli.workspace)) == {"a.txt"}


def test_a_file_that_changed_since_it_was_read_is_edited_only_with_its_new_hash(cli):
    file = cli.write(cli.workspace / "a.txt", MIXED_LINE_ENDS)
    with serving(cli, settings=WRITABLE) as peer:
        peer.call("file_read", path="a.txt")
        file.write_bytes(changed := "".join(f"{number}\n" for number in range(1, 21)).encode())
        peer.fails("stale-file", "file_edit", path="a.txt", search="10", replace="ten")
        assert peer.call(
            "file_edit", path="a.txt", search="10", replace="ten", expected_hash=sha(changed)
        ) == (
            "--- a/a.txt\n+++ b/a.txt\n@@ -7,7 +7,7 @@\n 7\n 8\n 9\n-10\n+ten\n 11\n 12\n 13\n"
            "Replaced 1 occurrence in a.txt (52 bytes)"
        )


def test_file_write_creates_a_file_and_its_folder_with_the_usual_modes(cli):
    with serving(cli, settings=WRITABLE, **({} if os.name == "nt" else {"umask": 0o022})) as peer:
        assert peer.call("file_write", path="new/b.txt", content="é\r\n").endswith(
            "Created new/b.txt (4 bytes)"
        )
    assert set(snapshot(cli.workspace)) == {"new", "new/b.txt"}
    if os.name != "nt":
        modes = [stat.S_IMODE((cli.workspace / name).stat().st_mode) for name in ("new", "new/b.txt")]
        assert modes == [0o755, 0o644]


def test_apply_patch(cli):
    numbers = "".join(f"{number}\n" for number in range(1, 31))
    fill(cli, {"n.txt": numbers, "crlf.txt": "\ufeffa\r\nb \r\nc", "twice.txt": "x\ny\nx\ny\n"})
    change = "--- a/n.txt\n+++ b/n.txt\n@@ -1,2 +1,2 @@\n 1\n-2\n+two\n"
    with serving(cli, settings=WRITABLE) as peer:
        before = snapshot(cli.workspace)
        for code, patch in [
            ("patch-failed", change + "--- a/crlf.txt\n+++ b/crlf.txt\n@@ -1 +1 @@\n-wrong\n+z\n"),
            ("patch-failed", change + "--- a/twice.txt\n+++ b/twice.txt\n@@ -40 +40 @@\n-x\n+z\n"),
            ("patch-failed", change + "--- /dev/null\n+++ b/twice.txt\n@@ -0,0 +1 @@\n+z\n"),
            ("patch-failed", change + "--- a/twice.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n"),
            ("not-found", change + "--- a/none\n+++ b/none\n@@ -0,0 +1 @@\n+z\n"),
            ("bad-patch", change + change),
            ("bad-patch", change + "prose\n+lost\n"),
            ("bad-patch", change + "diff --git a/x b/y\nrename from x\nrename to y\n"),
            ("bad-patch", "@@ -1 +1 @@\n-1\n+one\n"),
            ("bad-patch", "not a patch"),
        ]:
            peer.fails(code, "apply_patch", patch=patch)
        peer.fails("stale-file", "apply_patch", patch=change, expected_hash=sha(b""))
        peer.fails("patch-failed", "apply_patch", patch=change.replace("-1,2", "-2,2"), fuzz=0)
        peer.fails("bad-arguments", "apply_patch")
        # The last write can only fail once the others are on disk: "made/f" is by then a file.
        clash = [{"path": path, "content": "z"} for path in ("n.txt", "made/f", "made/f/g")]
        assert "nothing was changed" in peer.fails("write-failed", "apply_patch", changes=clash)
        assert snapshot(cli.workspace) == before

        miscounted = "@@ -3,9 +3,1 @@\n 5\n-6\n+six\n@@ -8,2 +8,2 @@\n 25\n-26\n+twenty-six\n\n"
        report = peer.patch(miscounted, path="n.txt", expected_hash=sha(numbers.encode()))
        counters = ("hunks_applied", "fuzz_used", "hunks_with_fuzz", "hunks_relocated", "touched_files")
        assert [report[key] for key in counters] == [2, 2, 1, 1, ["n.txt"]]
        peer.patch("@@ -1,3 +1,3 @@\n a\n b\n-c\n+C\n+D\n", path="crlf.txt")
        peer.patch("@@ -0,0 +1 @@\n+new\n", path="new.txt", create_if_missing=True)
        peer.call("apply_patch", replace=[{"path": "twice.txt", "content": "once\n"}])
    assert snapshot(cli.workspace) == {
        "n.txt": numbers.replace("\n6\n", "\nsix\n").replace("26", "twenty-six").encode(),
        "crlf.txt": "\ufeffa\r\nb \r\nC\r\nD".encode(),
        "new.txt": b"new\n",
        "twice.txt": b"once\n",
    }


def test_a_runaway_pattern_times_out_and_the_server_goes_on(cli):
    fill(cli, {"a.txt": "a" * 80 + "!"})
    with serving(cli, settings="[server]\nsearch_timeout = 0.5\n") as peer:
        assert "after 0.5 s" in peer.fails("timeout", "search", **RUNAWAY["arguments"])
        assert peer.call("file_read", path="a.txt").endswith("!")


def test_cancelling_or_leaving_ends_a_search(cli):
    fill(cli, {"a.txt": "a" * 80 + "!"})
    with serving(cli) as peer:
        peer.start_runaway_search()
        assert peer.request("ping")["result"] == {}
        peer.send(method="notifications/cancelled", params={"requestId": "runaway"})
        wait_until(lambda: psutil.Process(peer.process.pid).cpu_percent(0.2) == 0, "the search to end")
        assert peer.cpu_seconds() < 10, "it ran until its own timeout"
        assert peer.files_with("!") == ["a.txt"]
        peer.start_runaway_search()
        peer.process.stdin.close()
        assert peer.process.wait(15) == 0


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_ends_the_server_and_its_search_while_stdin_is_open(cli, name):
    fill(cli, {"a.txt": "a" * 80 + "!"})
    number = getattr(signal, name)
    with serving(cli) as peer:
        peer.start_runaway_search()
        peer.process.send_signal(number)
        assert peer.process.wait(15) == 128 + number


def test_requests_piped_in_are_answered_and_an_endless_line_is_refused(cli):
    fill(cli, {"a.txt": "needle"})
    requests = [
        {"id": 1, "method": "initialize", "params": HELLO},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "file_read", "arguments": {"path": "a.txt"}}},
    ]
    script = "not JSON\n" + "".join(json.dumps({"jsonrpc": "2.0", **request}) + "\n" for request in requests)
    replies = {
        reply["id"]: reply for reply in map(json.loads, cli("mcp-server", stdin=script).out.splitlines())
    }
    assert replies[2]["result"]["content"][0]["text"].endswith("needle")
    assert "64 MiB" in cli("mcp-server", stdin="x" * (64 * 2**20 + 1), code=1).err


def test_the_server_ends_when_nobody_reads_its_answers(cli):
    with cli.start("serve", "--mcp") as process:
        process.stdout.close()
        request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
        process.stdin.write(json.dumps(request).encode() + b"\n")
        process.stdin.flush()
        assert process.wait(DEADLINE) == 0
        assert process.stderr.read() == b""
