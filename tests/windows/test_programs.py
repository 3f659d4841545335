"""Which program starts, and that its arguments arrive unchanged or are refused, but never run."""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.fakes import by_name, codes, events, fake
from support.harness import DEADLINE, need, wait_until
from support.oauth import Browser, Login
from support.wire import Wire

RUNS = "&echo>marker.txt"
# What quotes protect from cmd.exe.
QUOTABLE = [
    *"&|<>^()!\"\\ \t',;=*?~$`é好a1",
    RUNS,
    f'"{RUNS}&"',
    f'\\"{RUNS}',
    "!OS!",
    "db?a=1&b=2",
    "pkg@^1.2",
]
ENCODED = ["100%", "p%40ss%20word", "%C3%A9"]
VARIABLES = ["%OS%", "%os:N=&%", f"%CMDCMDLINE:~-1%{RUNS}"]
LINE_BREAKS = ["\necho>marker.txt", "a\r\nb"]


def arguments(seed, pieces, count=40):
    """Each piece alone, an empty argument, and random mixes."""
    chance = random.Random(seed)
    return [*pieces, "", *("".join(chance.choices(pieces, k=chance.randint(2, 5))) for _ in range(count))]


class Launchers:
    """Several ways to start record.cjs, in a folder whose name has a space and brackets."""

    def __init__(self, cli):
        self.cli = cli
        self.node = Path(need(shutil.which("node"), "Node.js"))
        self.folder = cli.root / "my tools (x86)"
        self.script = cli.write(
            self.folder / "record.cjs", Path(__file__).with_name("record.cjs").read_bytes()
        )
        cli.env |= {"NPM_CONFIG_OFFLINE": "true", "NPM_CONFIG_UPDATE_NOTIFIER": "false"}

    def npm_shim(self):
        """Written by npm's own code."""
        writer = self.node.parent / "node_modules" / "npm" / "node_modules" / "cmd-shim"
        script = "require(process.argv[1])(...process.argv.slice(2))"
        command = [self.node, "-e", script, writer, self.script, self.folder / "record"]
        subprocess.run(command, input=b"", capture_output=True, check=True, timeout=DEADLINE)
        return self.folder / "record.cmd"

    def batch(self, name, line="{} %*"):
        text = "@echo off\r\n" + line.format(f'"{self.node}" "{self.script}"') + "\r\n"
        return self.cli.write(self.folder / name, text)

    def for_npx(self):
        """Installs a batch file and an .exe for npx to start. Wine's cmd.exe cannot run npm's own shims."""
        folder = self.cli.workspace / "node_modules" / ".bin"
        self.cli.write(self.cli.workspace / "package.json", "{}")
        for name in ("batch", "program"):
            self.cli.write(folder / name, "")
        shutil.copy(self.batch("batch.cmd"), folder)
        shutil.copy(self.node, folder / "program.exe")

    def check(self, arriving, refused=None):
        """Each case is a command, the words for the launcher itself, and the arguments for the server."""
        cases = arriving | (refused or {})
        logs = {name: self.cli.root / f"{name}.log" for name in cases}
        self.cli.servers(
            **{
                name: {
                    "command": str(command),
                    "args": [*map(str, own), *given],
                    "env": {"ARGV_LOG": str(logs[name])},
                    "connect_timeout": DEADLINE,
                }
                for name, (command, own, given) in cases.items()
            }
        )
        result = self.cli("connect", "--json", code=None)
        assert not list(self.cli.root.rglob("marker.txt"))
        errors = [status["error"] for status in result.json["servers"]]
        assert codes(result) == {name: None if name in arriving else "batch-file" for name in cases}, errors
        for name, (_, _, given) in cases.items():
            assert events(logs[name])[-1:] == ([given] if name in arriving else []), name
        return result


@pytest.fixture
def launchers(cli):
    return Launchers(cli)


def test_any_argument_passes_an_npm_shim_and_a_path_with_spaces(launchers):
    pieces = QUOTABLE + ENCODED + VARIABLES + LINE_BREAKS
    shim = launchers.npm_shim()
    launchers.check(
        {f"shim{seed}": (shim, [], arguments(seed, pieces, 200)) for seed in range(3)}
        | {"direct": (launchers.node, [launchers.script], arguments(3, pieces, 200))}
    )


def test_an_argument_passes_the_real_npx_or_is_refused(launchers):
    launchers.for_npx()
    program = ["program", launchers.script]
    launchers.check(
        {
            "batch": ("npx", ["batch"], arguments(1, QUOTABLE, 20)),
            "program": ("npx", program, arguments(2, QUOTABLE, 20)),
            "encoded": ("npx", program, ENCODED),
            "wrapped": ("cmd", ["/c", "npx", *program], [f"x{RUNS}", "db?a=1&b=2", "pkg@^1.2", 'a"b']),
        },
        {f"bad{index}": ("npx", program, [text]) for index, text in enumerate(VARIABLES + LINE_BREAKS)},
    )


def test_an_argument_passes_another_batch_file_or_is_refused(launchers):
    forwards = launchers.batch("forwards.CMD")
    edited = launchers.npm_shim()
    edited.write_bytes(b"@SET EXTRA=1\r\n" + edited.read_bytes())
    parse_again = [
        launchers.batch(f"{index}.bat", line)
        for index, line in enumerate(
            ["{} %~1", "call {} %*", '{} "%*"', "setlocal EnableDelayedExpansion\r\n{} %*"]
        )
    ]
    bad = [(forwards, text) for text in [*ENCODED, *VARIABLES, *LINE_BREAKS, "x" * 8000]]
    bad += [(file, text) for file in parse_again for text in (RUNS, "!OS!", 'a"b', "a^b")]
    bad += [(edited, "%OS%")]
    result = launchers.check(
        {f"forwards{seed}": (forwards, [], arguments(seed, QUOTABLE)) for seed in range(3)}
        | {"plain": (parse_again[1], [], ["--port=80", "C:\\my files\\a"])},
        {f"bad{index}": (file, [], [text]) for index, (file, text) in enumerate(bad)},
    )
    assert by_name(result)["bad0"]["error"]["message"].endswith("argument 1: it holds the character %")


def test_a_program_is_found_by_its_extension_and_never_in_the_current_folder(cli, launchers):
    launchers.for_npx()
    shim = launchers.npm_shim()
    for name in ("npx.cmd", "node.cmd", "record.bat", "planted.cmd"):
        cli.write(cli.workspace / name, "@echo>marker.txt\r\n")
    cli.env["PATH"] = f';"{launchers.folder}";{cli.env["PATH"]};'
    program = ["program", launchers.script]
    launchers.check(
        {
            "npx": ("npx", program, ["a"]),
            "wrapped": ("cmd", ["/c", shim.stem], ["a"]),
            "npx-by-path": (launchers.node.with_name("npx"), program, ["a"]),
            "node-by-path": (launchers.node.with_suffix(""), [launchers.script], ["a"]),
            "shim": (shim.stem, [], ["a"]),
        }
    )
    cli.servers(
        python=fake() | {"command": sys.executable.removesuffix(".exe")},
        shell={"command": "cmd", "args": ["/c", "cd", ".", "&&", sys.executable, fake()["args"][0], "{}"]},
        planted={"command": "planted"},
        script={"command": str(launchers.script)},
    )
    assert codes(cli("connect", "--json", code=1)) == {
        "python": None,
        "shell": None,
        "planted": "command-not-found",
        "script": "not-executable",
    }


def test_a_prompt_reaches_the_qoder_cli_or_is_refused(cli, launchers, log):
    prompt = f'fix "a"{RUNS}\nand 100% of %OS%'
    cli.write(cli.workspace / "record.cmd", "@echo>marker.txt\r\n")
    cli.env |= {"ARGV_LOG": str(log), "PATH": f"{launchers.folder};{cli.env['PATH']}"}
    with Wire(cli.start("serve", "--qoder", env={"QODERCLI_PATH": launchers.npm_shim().stem})) as wire:
        wire.call("ask-qoder", prompt=prompt)
    with Wire(cli.start("serve", "--qoder", env={"QODERCLI_PATH": launchers.batch("q.cmd").stem})) as wire:
        assert "batch-file" in json.dumps(wire.call("ask-qoder", prompt=prompt))
    (given,) = events(log)
    assert prompt in given
    assert not list(cli.root.rglob("marker.txt"))


def test_a_login_url_reaches_the_browser_whole(cli, docs, launchers, log):
    with Login(
        cli, "docs", env={"BROWSER": f'"{launchers.npm_shim()}" --url=%s', "ARGV_LOG": str(log)}
    ) as login:
        assert wait_until(lambda: events(log), "the browser") == [[f"--url={login.url}"]]
    # This one cannot be given the URL, so the user opens it.
    with Login(cli, "docs", env={"BROWSER": str(launchers.batch("b.bat")), "ARGV_LOG": str(log)}) as login:
        Browser().approve(login.url)
        login.finish()
    assert len(events(log)) == 1
