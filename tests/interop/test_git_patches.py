"""`apply_patch`, with git as the author of its patches."""

import os
import shutil
import subprocess

from support import real
from support.harness import posix_only
from support.workspace import WRITABLE, serving, snapshot


@posix_only
def test_apply_patch_reproduces_what_git_diff_describes(cli):
    git = real.system_program("git")
    numbers = "".join(f"{number}\n" for number in range(40))
    versions = {
        "hunks.txt": (
            numbers,
            "top\n" + numbers.replace("\n20\n", "\n").replace("\n30\n", "\na\nb\n") + "end\n",
        ),
        "gains end.txt": ("a\nb", "a\nb\n"),
        "loses-end.txt": ("a\nb\n", "a\nc"),
        "naïve.txt": ("\ufeffa\r\nb\r\n", "\ufeffz\r\nb\r\n"),
        "comments.sql": ("-- a\n" + numbers, "++ b\n" + numbers + "\n\n"),
        "gone.txt": ("bye\n", None),
        "sub/run.sh": (None, "#!/bin/sh\n"),
        "empty.txt": (None, ""),
    }
    for name, texts in versions.items():
        for side, text in zip("ab", texts, strict=True):
            if text is not None:
                cli.write(cli.root / side / name, text)
    (cli.root / "b/sub/run.sh").chmod(0o755)
    with serving(cli, settings=WRITABLE) as peer:
        for context in (3, 0):
            for entry in cli.workspace.iterdir():
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            shutil.copytree(cli.root / "a", cli.workspace, dirs_exist_ok=True)
            command = [git, "diff", "--no-index", "--no-prefix", "--no-renames", f"-U{context}", "a", "b"]
            patch = subprocess.run(command, cwd=cli.root, env=cli.env, capture_output=True).stdout.decode()
            assert peer.patch(patch, fuzz=0)["files_applied"] == len(versions)
            assert snapshot(cli.workspace) == snapshot(cli.root / "b")
            assert os.access(cli.workspace / "sub/run.sh", os.X_OK)
