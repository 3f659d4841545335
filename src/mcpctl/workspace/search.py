"""`search`. It runs in a child process, because nothing else can stop a regular expression midway."""

import asyncio
import json
import os
import pickle
import sys
from pathlib import Path

from mcpctl.base import processes
from mcpctl.base.text import Json, to_json
from mcpctl.errors import McpctlError
from mcpctl.tools.tool_json import result
from mcpctl.workspace.path_guard import PathGuard

# -P and this cwd keep a workspace's own `re.py` from being imported, even with PYTHONPATH=.
_COMMAND = (sys.executable, "-P", "-m", "mcpctl.workspace.search_worker")
_FOLDER = Path(sys.executable).parent


async def search(guard: PathGuard, arguments: Json, seconds: float) -> Json:
    start = guard.resolve(arguments["path"])
    if not start.exists():
        raise McpctlError("not-found", f"{guard.show(start)} does not exist", "check the path")
    output, stderr = bytearray(), bytearray()
    child = processes.Child(output.extend, stderr.extend)
    await child.start(_COMMAND, env=os.environ, cwd=_FOLDER)
    try:
        async with asyncio.timeout(seconds):
            child.write(pickle.dumps((guard, start, arguments, seconds)))
            child.close_stdin()
            await child.stdout_closed.wait()
            status = await child.wait()
    except TimeoutError:
        hint = (
            "narrow it with path or include, or simplify the pattern: nested repeats like (a+)+ may never end"
        )
        raise McpctlError("timeout", f"the search timed out after {seconds:g} s", hint) from None
    finally:
        await child.stop(grace=0)
    if status != 0:
        last_line = stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise McpctlError("search-failed", f"the search ended with status {status}", last_line)
    answer = json.loads(output)
    if "error" in answer:
        raise McpctlError(*answer["error"])
    return result(to_json(answer, indent=None))
