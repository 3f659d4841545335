"""Upgrade from the newest release to the last commit as users do, with pip and a git URL.

It installs packages, so it runs only when named: .venv/bin/pytest tests/release/check_upgrade.py
"""

import subprocess
import sys
from pathlib import Path

import psutil

import mcpctl
from release import inventory, plan
from release.record import store_files
from release.user import RELEASES, files_in, new_user
from support.fakes import codes
from support.harness import ROOT, is_running, wait_until

INSTALL_SECONDS = 900


def run(*command):
    return subprocess.check_output(command, timeout=INSTALL_SECONDS, encoding="utf-8").strip()


def sources(package):
    paths = [path for path in files_in(package) if "__pycache__" not in path.parts]
    return {path.relative_to(package): path.read_bytes() for path in paths}


def test_pip_installs_the_new_code_and_what_the_old_stored_still_opens(tmp_path):
    clone, venv, root = tmp_path / "clone", tmp_path / "venv", tmp_path / "user"
    root.mkdir()
    run("git", "clone", "--quiet", ROOT, clone)
    run(sys.executable, "-m", "venv", venv)
    python = venv / "bin" / "python"

    def install(commit, *options):
        """The URL stays the same, and its default branch moves."""
        run("git", "-C", clone, "checkout", "--quiet", "-B", "published", commit)
        run(python, "-m", "pip", "install", "--quiet", *options, f"git+{clone.as_uri()}")
        package = Path(run(python, "-I", "-c", "import mcpctl; print(mcpctl.__path__[0])"))
        assert sources(package) == sources(clone / "src" / "mcpctl")

    install(inventory.read(RELEASES[-1], "inventory")["commit"])
    with new_user(root, str(venv / "bin" / "mcpctl")) as user:
        try:
            store_files(user)
            (kept,) = user.run("start kept --json").json["servers"]
            (server,) = psutil.Process(kept["pid"]).children()
            processes = [kept["pid"], server.pid]

            install(run("git", "-C", ROOT, "rev-parse", "HEAD"), "--upgrade")
            assert user.run("--version").out.split() == ["mcpctl", mcpctl.__version__]

            # The old version's background process is not used, but can be stopped.
            assert codes(user.run("connect kept --json", code=1)) == {"kept": "definition-changed"}
            assert user.run("stop kept --json").json["stopped"] == ["kept"]
            wait_until(lambda: not any(map(is_running, processes)), "the kept server's end")
        finally:
            user.run("stop --all")

        user.hosts.accepted.clear()
        with_keys = [*plan.LOGINS, "team", "keyed", "team-keyed"]
        user.cli("connect", "keyed-local", *with_keys)
        assert user.hosts.accepted.keys() == set(with_keys)
        assert user.run("validate locked/mcp.json --locked --json").json["ok"]
        (tracker,) = user.run("upgrade tracker --yes --json").json["servers"]
        assert tracker["result"] == "upgraded"
        (cursor,) = user.run("sync --json").json["clients"]
        assert cursor["servers"]["tracker"] == "changed"
        assert len(user.run("sync --project --json").json["clients"]) == 2
