"""A project with a server file, and servers that say who they are."""

import json
import shutil
import subprocess

import pytest

from support.fakes import counter

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def named(who, **entry):
    """A server whose `count` tool answers with this as its "key"."""
    return counter({"env": {"KEY": who}, **entry})


def write_project(cli, root=None, **servers):
    """Returns a subfolder of the project."""
    root = root or cli.workspace
    if not (root / ".git").exists():
        (root / ".git").mkdir(parents=True)
    cli.write(root / ".codewhale" / "mcp.json", json.dumps({"servers": servers}, indent=2))
    (root / "src").mkdir(exist_ok=True)
    return root / "src"


def who_answers(cli, name, *args, **options):
    return json.loads(cli("call", name, "count", *args, **options).out)["key"]


def error_of(cli, *args, **options):
    return cli(*args, "--json", code=1, **options).json["error"]


def git(cli, *words, cwd=None):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    subprocess.run(
        ["git", *identity, *map(str, words)],
        cwd=cwd or cli.workspace,
        env=cli.env,
        check=True,
        capture_output=True,
    )


def add_worktree(cli, name="worktree"):
    """Commits the workspace, and returns a second worktree of it."""
    git(cli, "init")
    git(cli, "add", ".")
    git(cli, "commit", "--allow-empty", "--message", "all")
    git(cli, "worktree", "add", "--detach", cli.root / name)
    return cli.root / name
