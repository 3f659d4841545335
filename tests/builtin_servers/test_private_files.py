"""Ignored and key-like files, through `serve --mcp` and through the gateway's tools."""

import pytest

from support.harness import posix_only
from support.projects import git, needs_git
from support.workspace import WRITABLE, serving

PRIVATE = {
    ".env": "needle\n",
    "deploy/server.PEM": "needle\n",
    "out/deep/a.txt": "needle\n",
    "local.txt": "needle\n",
    "robot.json": '{"needle": "-----BEGIN PRIVATE KEY-----\\n' + "A" * 64 + '"}',
}
READ = 'return (await tools.call("file_read", {path: "local.txt"})).content'


@pytest.fixture(autouse=True)
def workspace(cli):
    public = {".gitignore": "out/\n!out/deep/a.txt\nlocal.txt\n", ".env.example": "needle\n"}
    for name, content in (PRIVATE | public).items():
        cli.write(cli.workspace / name, content)


def test_no_tool_shows_a_private_file(cli):
    with serving(cli, settings=WRITABLE) as peer:
        for path in PRIVATE:
            peer.fails("approval-needed", "file_read", path=path)
            peer.fails("approval-needed", "search", path=path, pattern=".")
            peer.fails("approval-needed", "file_write", path=path, content="")
            peer.fails("approval-needed", "file_edit", path=path, search="n", replace="")
            peer.fails("approval-needed", "apply_patch", path=path, patch="@@ -1 +1 @@\n-a\n+b\n")
        found = peer.search("needle", exclude=[])
    assert [match["file"] for match in found["matches"]] == [".env.example"]
    assert found["key_files_skipped"] == [".env", "robot.json", "deploy/server.PEM"]


@posix_only
def test_a_link_is_private_by_its_name_or_its_target(cli):
    (cli.workspace / "notes.txt").symlink_to("local.txt")
    (cli.workspace / ".env.local").symlink_to(".env.example")
    with serving(cli) as peer:
        peer.fails("approval-needed", "file_read", path="notes.txt")
        peer.fails("approval-needed", "file_read", path=".env.local")


def test_the_ignore_files_above_the_workspace_count(cli):
    cli.write(cli.workspace / ".git/info/exclude", "mine.txt\n")
    for name in ("local.txt", "mine.txt"):
        cli.write(cli.workspace / "app" / name, "needle\n")
    with serving(cli, "--workspace", cli.workspace / "app") as peer:
        peer.fails("approval-needed", "file_read", path="local.txt")
        peer.fails("approval-needed", "file_read", path="mine.txt")


def test_gits_settings_are_private_and_its_other_files_are_not(cli):
    for name in ("config", "modules/lib/config", "HEAD"):
        cli.write(cli.workspace / ".git" / name, "needle\n")
    with serving(cli) as peer:
        peer.fails("approval-needed", "file_read", path=".git/config")
        peer.fails("approval-needed", "file_read", path=".git/modules/lib/config")
        assert "needle" in peer.call("file_read", path=".git/HEAD")


def test_an_allow_rule_opens_a_private_file(cli):
    cli.write(cli.home / "permissions.toml", '[[rules]]\ntool = "file_read"\naction = "allow"\n')
    with serving(cli) as peer:
        assert "needle" in peer.call("file_read", path=".env")


def test_a_program_needs_approval_for_a_private_file(cli):
    assert "local.txt being ignored by git" in cli("run", "-", stdin=READ, code=1).err
    assert "needle" in cli("run", "-", "--allow", "file_read", stdin=READ).out


@needs_git
@pytest.mark.parametrize("place", ["repository", "user", "included"])
def test_gits_own_ignore_file_counts_wherever_it_is_named(cli, place):
    git(cli, "init")
    cli.write(cli.workspace / "mine.txt", "needle\n")
    patterns = cli.write(cli.root / "patterns", "mine.txt\n")
    where = {"repository": [], "user": ["--global"], "included": ["--file", cli.root / "more"]}[place]
    git(cli, "config", *where, "core.excludesFile", patterns)
    git(cli, "config", "--global", "include.path", cli.root / "more")
    with serving(cli) as peer:
        peer.fails("approval-needed", "file_read", path="mine.txt")
