"""Running the real `mcpctl` command in a scratch home."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from support.forks import Fork

ROOT = Path(__file__).parents[2]
SERVERS = ROOT / "tests" / "support" / "servers"
MCPCTL = shutil.which("mcpctl", path=Path(sys.executable).parent)
DEADLINE = 90

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals, modes or symlinks")


def need(found, what):
    """Skip a test of tests/interop/ that lacks a program. CI installs them all, so there it fails instead."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
    return found


def rounds(in_full):
    """`make stress` runs a seeded test in full, and other runs a twentieth of it."""
    return range(in_full if os.environ.get("STRESS") else in_full // 20)


def wait_until(condition, what):
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def is_running(pid):
    """False for a zombie too."""
    try:
        return psutil.Process(pid).status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    except psutil.NoSuchProcess:
        return False


def worker_of(process):
    """The process that does a running proxy's or gateway's work. On POSIX, the one that was started stands in."""
    started = psutil.Process(process.pid)
    return started if os.name == "nt" else started.children()[0]


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        return self.out + self.err


class Cli:
    """Calling it runs mcpctl, and checks the exit code and that there was no traceback.

    With a `fork_server`, mcpctl runs in a fork of it where it can. `new_python=True` on a call rules that out.
    """

    def __init__(self, root, program=MCPCTL, fork_server=None):
        self.program = program
        self.fork_server = fork_server
        self.root = root
        self.user_home = root / "home"
        self.home = self.user_home / ".codewhale"
        self.config = self.home / "mcp.json"
        self.workspace = root / "work"
        self.user_home.mkdir()
        self.workspace.mkdir()
        inherited = ("PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP")
        self.env = {name: os.environ[name] for name in inherited if name in os.environ} | {
            "HOME": str(self.user_home),
            "USERPROFILE": str(self.user_home),
            "LANG": "C.UTF-8",
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
            "BROWSER": "false",
            # No URL, so that a test without a registry of its own cannot reach the public one.
            "MCPCTL_REGISTRY": "none",
        }

    def __call__(self, *args, code=0, env=None, stdin="", cwd=None, **options):
        with self.start(*args, env=env, cwd=cwd, **options) as process:
            try:
                out, err = process.communicate(stdin.encode(), timeout=DEADLINE)
            except subprocess.TimeoutExpired:
                process.terminate()
                raise
        result = Result(process.returncode, out.decode(), err.decode())
        assert "Traceback (most recent call last)" not in result.err, result.err
        assert "internal-error" not in result.text, result.text
        assert code is None or result.code == code, f"exit {result.code}\n{result.text}"
        return result

    def start(self, *args, env=None, cwd=None, new_python=False, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        env = {name: value for name, value in (self.env | (env or {})).items() if value is not None}
        command = [self.program, *map(str, args)]
        cwd = cwd or self.workspace
        server = None if new_python or self.program != MCPCTL else self.fork_server
        if server and server.can_start(env, options):
            return Fork(server, command, env=env, cwd=cwd, **pipes | options)
        return subprocess.Popen(command, env=env, cwd=cwd, **pipes | options)

    def shell(self, script, shell=("sh", "-e"), **env):
        """Run a script that has mcpctl on its PATH."""
        path = os.pathsep.join([str(Path(self.program).parent), self.env["PATH"]])
        options = {"env": self.env | {"PATH": path, **env}, "cwd": self.workspace, "timeout": DEADLINE}
        return subprocess.run([*shell, "-c", script], capture_output=True, encoding="utf-8", **options)

    def write(self, path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def install_codewhale(self):
        """Put a program of that name on the PATH."""
        program = self.write(self.root / "codewhale-bin" / f"codewhale{'.exe' * (os.name == 'nt')}", "")
        program.chmod(0o755)
        self.env["PATH"] += f"{os.pathsep}{program.parent}"

    def shown(self, name):
        """How a message names a file of Codewhale's home."""
        return str(self.home / name) if os.name == "nt" else f"~/.codewhale/{name}"

    def servers(self, **entries):
        self.write(self.config, json.dumps({"servers": entries}, indent=2))

    def entries(self):
        return json.loads(self.config.read_bytes())["servers"]

    def status(self, name, *args, **options):
        """The STATUS object of `connect NAME`."""
        (status,) = self("connect", name, "--json", *args, **options).json["servers"]
        return status
