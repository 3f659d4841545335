"""In any folder and by any way in, the server that was meant answers. If none is meant, none answers."""

import json
import random
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from support.harness import rounds
from support.projects import add_worktree, named, needs_git, write_project
from support.wire import Wire

NAMES = ("both", "mine", "theirs")
STEPS = 24


@dataclass
class World:
    """The rules of docs/reference/config.md#projects and running.md, with none of mcpctl's code."""

    # For each folder, the root of its project.
    projects: dict[Path, Path | None]
    # The servers that have a cwd, among the user's.
    with_cwd: set[str]
    # By root: the version of its file, and the version that was trusted there (None once untrusted).
    content: dict[Path, int]
    trusted: dict[Path, int | None] = field(default_factory=dict)
    # The calls that each kept server has had, by its owner, name and folder.
    kept: dict[tuple, int] = field(default_factory=dict)
    # The key with which each was started.
    started_as: dict[tuple, str] = field(default_factory=dict)

    def is_trusted(self, root):
        return self.trusted.get(root, 0) is not None and self.content[root] in self.trusted.values()

    def meant(self, folder, name, flag, *, is_entry=False):
        """The project's root, "user", or None if the command must fail."""
        root = self.projects[folder]
        user = "user" if name != "theirs" else None
        in_project = root and name != "mine"
        project = root if in_project and self.is_trusted(root) else None
        if flag:
            return user if flag == "--user" else project
        if not in_project:
            return user
        return None if is_entry and user else project

    def key(self, owner, name):
        return f"user {name}" if owner == "user" else f"project {name} {self.content[owner]}"

    def runs_in(self, owner, name, folder):
        if owner != "user":
            return owner
        return min(self.projects) if name in self.with_cwd else folder


def pull(cli, root, version):
    write_project(cli, root, **{name: named(f"project {name} {version}") for name in ("both", "theirs")})


def build(cli, rng):
    if rng.random() < 0.5:
        cli.env["CODEWHALE_HOME"] = str(cli.root / "moved")
        cli.config = cli.root / "moved" / "mcp.json"
    if rng.random() < 0.5:
        cli.workspace = cli.user_home / "code"
    pull(cli, cli.workspace, 1)
    roots = [cli.workspace, add_worktree(cli)]
    nested = cli.workspace / "vendor"
    projects = {folder: root for root in roots for folder in (root, root / "src" / "deep")}
    projects |= dict.fromkeys([cli.root, cli.user_home, nested])
    for folder in (*projects, nested / ".git"):
        folder.mkdir(parents=True, exist_ok=True)
    world = World(projects, {rng.choice(NAMES)}, dict.fromkeys(roots, 1))
    cwds = {name: {"cwd": str(min(projects))} for name in world.with_cwd}
    cli.servers(**{name: named(f"user {name}", **cwds.get(name, {})) for name in ("both", "mine")})
    return world


def change_trust(cli, rng, world):
    root = rng.choice(list(world.content))
    action = rng.choice(["trust", "trust", "trust", "pull", "pull", "untrust"])
    if action == "pull":
        world.content[root] = 3 - world.content[root]
        pull(cli, root, world.content[root])
    elif action == "trust":
        cli("trust", cwd=root / "src")
        world.trusted[root] = world.content[root]
    else:
        cli("untrust", cwd=root / "src")
        world.trusted = dict.fromkeys(world.trusted)
        world.kept = {slot: calls for slot, calls in world.kept.items() if slot[0] == "user"}


def over_stdio(cli, words, tool, folder):
    with Wire(cli.start(*words, cwd=folder)) as wire:
        result = wire.call(tool)
    print(result)
    return None if "error" in result or result.get("isError") else json.loads(result["content"][0]["text"])


def use(cli, rng, world):
    way = rng.choice(["call", "call", "full name", "start", "start", "proxy", "gateway"])
    folder, name = rng.choice(list(world.projects)), rng.choice(("both", *NAMES))
    flag = None if way == "gateway" else rng.choice([None, None, "--user", "--project"])
    flags = [flag] if flag else []
    print(way, name, flag, folder)
    owner = world.meant(folder, name, flag, is_entry=way == "proxy")
    key = owner and world.key(owner, name)
    slot = (owner, name, owner and world.runs_in(owner, name, folder))
    is_current = slot in world.kept and world.started_as[slot] == key
    count = 1
    if way == "start":
        cli("start", name, *flags, cwd=folder, code=0 if owner else 1)
        if owner and not is_current:
            world.kept[slot], world.started_as[slot] = 0, key
        way = "call"
        is_current = bool(owner)
    if way == "gateway":
        said = over_stdio(cli, ["serve", "--gateway", "--allow", "mcp_*"], f"mcp_{name}_count", folder)
    elif way == "proxy" and owner:
        said = over_stdio(cli, ["proxy", *flags, name], "count", folder)
    elif way == "proxy":
        hello = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "initialize",
            "params": {"protocolVersion": "2025-11-25"},
        }
        said = cli("proxy", *flags, name, stdin=json.dumps(hello) + "\n", cwd=folder, code=1).json.get(
            "result"
        )
    else:
        if is_current:
            count = world.kept[slot] = world.kept[slot] + 1
        elif any(other[:2] == slot[:2] for other in world.kept):
            owner = None
        words = [name, "count"] if way == "call" else [f"mcp_{name}_count"]
        done = cli("call", *words, *flags, cwd=folder, code=0 if owner else 1)
        said = json.loads(done.out) if done.out else None
    answered = said and (said["key"], said["cwd"], said["count"])
    assert answered == (owner and (key, str(slot[2]), count))


@needs_git
@pytest.mark.parametrize("seed", rounds(60))
def test_the_server_that_answers_is_the_one_that_was_meant(cli, seed):
    rng = random.Random(seed)
    world = build(cli, rng)
    try:
        for step in range(STEPS):
            (change_trust if step % 4 == 1 else use)(cli, rng, world)
    finally:
        cli("stop", "--all")
