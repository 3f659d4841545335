"""A process that has just started, and that no event loop has taken over yet."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from mcpctl.base.spawning import ProcessTree

if sys.platform == "win32":
    # The event loop can wait only for the kind of pipe that this one makes.
    from asyncio.windows_utils import Popen
else:
    from subprocess import Popen

# `processes.finish` stops these too.
unclaimed: set["Process"] = set()


class Process:
    def __init__(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: Path | None, *, server: str | None = None
    ) -> None:
        """A `server`, given by its name, gets time to exit by itself. Raises OSError if it cannot be run."""
        self.server, self.tree = server, ProcessTree()
        pipe = subprocess.PIPE
        with self.tree.starting() as options:
            self.popen = Popen(
                argv, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, env=env, cwd=cwd, **options
            )
        self.tree.started(self.popen.pid)
        unclaimed.add(self)
