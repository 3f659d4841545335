"""This platform's way to keep track of processes. Each platform gives the same names."""

import sys

if sys.platform == "win32":
    from mcpctl.base.processes.windows import (
        Family,
        kill_orphans,
        not_a_server,
        reap_orphans_on,
        start_detached,
    )
elif sys.platform == "linux":
    from mcpctl.base.processes.linux import (
        Family,
        kill_orphans,
        not_a_server,
        reap_orphans_on,
        start_detached,
    )
else:
    from mcpctl.base.processes.posix import (
        Family,
        kill_orphans,
        not_a_server,
        reap_orphans_on,
        start_detached,
    )

__all__ = ["Family", "kill_orphans", "not_a_server", "reap_orphans_on", "start_detached"]
