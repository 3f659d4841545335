"""This platform's way to keep track of processes. Each platform gives the same names."""

import sys

if sys.platform == "win32":
    from mcpctl.base.processes.windows import (
        ProcessTree,
        kill_orphans,
        not_a_server,
        reap_orphans_on,
        start_detached,
    )
elif sys.platform == "linux":
    from mcpctl.base.processes.linux import (
        ProcessTree,
        kill_orphans,
        not_a_server,
        reap_orphans_on,
        start_detached,
    )
else:
    from mcpctl.base.processes.posix import (
        ProcessTree,
        kill_orphans,
        not_a_server,
        reap_orphans_on,
        start_detached,
    )

__all__ = ["ProcessTree", "kill_orphans", "not_a_server", "reap_orphans_on", "start_detached"]
