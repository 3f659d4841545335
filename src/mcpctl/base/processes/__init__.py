"""Child processes that cannot outlive mcpctl, and the event loop that guarantees it."""

from mcpctl.base.processes.child import Child, make_way_for
from mcpctl.base.processes.event_loop import ending_first, finish, outlive_a_kill, run
from mcpctl.base.spawning import start_detached

__all__ = [
    "Child",
    "ending_first",
    "finish",
    "make_way_for",
    "outlive_a_kill",
    "run",
    "start_detached",
]
