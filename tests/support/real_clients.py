"""Running the real MCP clients that `make interop` installs, in a scratch home and with no way out."""

import json
import os
import platform
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache

from support import real
from support.harness import DEADLINE, ROOT, Result, need

MODULES = real.PEERS / "clients" / "node_modules"
WITNESS = ROOT / "tests" / "interop" / "clients" / "witness.py"
_BUILD = f"{sys.platform}-{'arm64' if platform.machine() in ('arm64', 'aarch64') else 'x64'}"
# Without their install scripts, the compiled clients are found only in the package for this platform.
_PROGRAMS = {
    "claude-code": f"@anthropic-ai/claude-code-{_BUILD}/claude",
    "cline": f"@cline/cli-{_BUILD}/bin/cline",
    "codex": ".bin/codex",
    "copilot": f"@github/copilot-{_BUILD}/copilot",
    "gemini": ".bin/gemini",
    "opencode": f"opencode-{_BUILD}/bin/opencode",
    "qoder": ".bin/qodercli",
}
NAMES = tuple(_PROGRAMS)
USER_FILES = {
    "claude-code": ".claude.json",
    "cline": ".cline/data/settings/cline_mcp_settings.json",
    "codex": ".codex/config.toml",
    "copilot": ".copilot/mcp-config.json",
    "gemini": ".gemini/settings.json",
    "opencode": ".config/opencode/opencode.json",
    "qoder": ".qoder/settings.json",
}
_QUIET = {
    **dict.fromkeys(("DO_NOT_TRACK", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "NO_COLOR"), "1"),
    **dict.fromkeys(("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "CLINE_NO_AUTO_UPDATE"), "1"),
    **dict.fromkeys(("OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_MODELS_FETCH"), "1"),
    **dict.fromkeys(("OPENCODE_DISABLE_DEFAULT_PLUGINS", "CLINE_TELEMETRY_DISABLED"), "1"),
    **dict.fromkeys(("COPILOT_OFFLINE", "GEMINI_CLI_NO_RELAUNCH", "GEMINI_CLI_TRUST_WORKSPACE"), "true"),
    **dict.fromkeys(("COPILOT_AUTO_UPDATE", "GEMINI_TELEMETRY_ENABLED"), "false"),
}
_CODEX_QUIET = ("-c", "analytics.enabled=false", "-c", "check_for_update_on_startup=false")
_CODEX_REQUESTS = [
    {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "tests", "version": "1"}}},
    {"method": "initialized"},
    {"id": 2, "method": "mcpServerStatus/list", "params": {}},
]


@cache
def _namespace():
    """The words that run a command with a network of its own, if this system allows it."""
    words = ["unshare", "--map-root-user", "--net"]
    allowed = (
        shutil.which("unshare") and subprocess.run([*words, "true"], capture_output=True).returncode == 0
    )
    return words if allowed else []


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class RealClient:
    """One client, in the home and workspace of `cli`."""

    def __init__(self, name, cli, *, shares_loopback=False):
        """With `shares_loopback` it can reach the test's own servers, and only a dead proxy keeps it in."""
        real.node(oldest=22)
        self._namespace = [] if shares_loopback else _namespace()
        self.name, self.cli, self.port = name, cli, _free_port()
        self.program = MODULES / _PROGRAMS[name]
        need(self.program.exists(), f"{name} (install npm, and run `make interop`)")
        self.origin = f"http://127.0.0.1:{self.port}"
        self.user_file = cli.user_home / USER_FILES[name]
        self.witness = [sys.executable, "-IS", str(WITNESS), "stdio", str(cli.root)]

    def run(self, *args, env=None, requests=()):
        """With `requests`, stdin stays open until the last of them is answered."""
        around = [sys.executable, "-IS", WITNESS, "around", self.cli.root, self.port]
        command = [str(word) for word in (*self._namespace, *around, self.program, *args)]
        log = self.cli.root / "client.log"
        # Bound but not listening, so the port is ours and refuses every connection.
        with socket.socket() as dead_proxy, log.open("wb") as sink:
            dead_proxy.bind(("127.0.0.1", 0))
            env = self._environment(dead_proxy.getsockname()[1]) | (env or {})
            process = subprocess.Popen(
                command,
                env={name: value for name, value in env.items() if value is not None},
                cwd=self.cli.workspace,
                stdin=subprocess.PIPE if requests else subprocess.DEVNULL,
                stdout=subprocess.PIPE if requests else sink,
                stderr=sink,
                start_new_session=True,
            )
            watchdog = threading.Timer(DEADLINE, _end_group, [process])
            watchdog.start()
            with process:
                answer = _converse(process, requests) if requests else ""
            watchdog.cancel()
            _end_group(process)
        result = Result(process.returncode, answer, log.read_text(encoding="utf-8", errors="replace"))
        assert result.code != -signal.SIGKILL, f"{self.name} did not end\n{result.text}"
        return result

    def _environment(self, proxy_port):
        proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), f"http://127.0.0.1:{proxy_port}")
        proxies["NO_PROXY"] = "127.0.0.1,localhost"
        proxies |= {name.lower(): value for name, value in proxies.items()}
        model = {"COPILOT_PROVIDER_BASE_URL": f"{self.origin}/v1", "COPILOT_MODEL": "m"}
        # Copilot unpacks itself on its first run, and Node compiles the others: once is enough.
        caches = dict.fromkeys(("COPILOT_CACHE_HOME", "NODE_COMPILE_CACHE"), str(MODULES.parent / "cache"))
        return (
            self.cli.env | _QUIET | model | caches | ({"IN_NAMESPACE": "1"} if self._namespace else proxies)
        )

    def connect(self, env=None, *, chats=False):
        """Make the client connect to its servers. Returns what each witness saw, by name.

        With `chats`, OpenCode talks to its file's model "p/m". Cline and Copilot always talk to one.
        """
        seen = self.cli.write(self.cli.root / "seen", "")
        if self.name == "codex":
            self.last = self.run(*_CODEX_QUIET, "app-server", env=env, requests=_CODEX_REQUESTS)
        elif self.name == "copilot":
            self.last = self.run("--prompt", "hello", "--allow-all-tools", env=env)
        elif self.name == "opencode" and chats:
            self.last = self.run("run", "--model", "p/m", "--title", "t", "hello", env=env)
        elif self.name == "cline":
            self.run("auth", "-p", "openai", "-k", "none", "-m", "m", "-b", f"{self.origin}/v1")
            self.last = self.run("say hello", env=env)
        else:
            self.last = self.run("mcp", "list", env=env)
        facts = map(json.loads, seen.read_text(encoding="utf-8").splitlines())
        return {fact["name"]: fact for fact in facts}


def _converse(process, requests):
    with suppress(BrokenPipeError):
        os.write(process.stdin.fileno(), "".join(json.dumps(item) + "\n" for item in requests).encode())
    return next(
        (line.decode() for line in process.stdout if json.loads(line).get("id") == requests[-1]["id"]), ""
    )


def _end_group(process):
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
