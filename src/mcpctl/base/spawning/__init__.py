"""Starting a process and keeping track of its descendants. Each platform gives the same names.

Nothing here imports asyncio, so that a server can start while that loads. `base/processes/` builds on it.
"""

import sys

if sys.platform == "win32":
    from mcpctl.base.spawning.windows import (
        ProcessTree,
        kill_orphans,
        not_a_server,
        reap_orphans_on,
        start_detached,
    )
elif sys.platform == "linux":
    from mcpctl.base.spawning.linux import (
        ProcessTree,
        kill_orphans,
        not_a_server,
        reap_orphans_on,
        start_detached,
    )
else:
    from mcpctl.base.spawning.posix import (
        ProcessTree,
        kill_orphans,
        not_a_server,
        reap_orphans_on,
        start_detached,
    )

__all__ = ["ProcessTree", "kill_orphans", "not_a_server", "reap_orphans_on", "start_detached"]
