"""Write docs/manager.svg from the real manager, connected to real servers. Needs `make peers` and Node."""

import asyncio
import json
import os
import re
import tempfile
from pathlib import Path

from mcpctl.base.paths import Paths
from mcpctl.config.load import load
from mcpctl.services.calls.live_catalog import LiveCatalog
from mcpctl.tui.app import Manager

ROOT = Path(__file__).resolve().parent.parent
SERVERS = {
    "db": {
        "command": "sh",
        "args": ["-c", "echo 'FATAL: DATABASE_URL is not set' >&2; exit 3"],
        "required": True,
    },
    "everything": {"command": "mcp-server-everything", "required": True},
    "git": {"command": "mcp-server-git", "required": True, "disabled_tools": ["git_reset"]},
    "memory": {"command": "mcp-server-memory", "disabled": True},
    "tracker": {"url": "https://example.com/mcp", "scopes": ["read"]},
}


async def picture():
    async with LiveCatalog(load(Paths.find()), None) as live_catalog:
        app = Manager(live_catalog)
        async with app.run_test(size=(96, 27)) as pilot:
            await app.workers.wait_for_complete()
            await pilot.press("down", "down", "2", "down", "down", "down", "down", "down", "down", "down")
            await pilot.pause(1)
            return app.export_screenshot(title="mcpctl manage")


def main():
    with tempfile.TemporaryDirectory() as home:
        programs = [
            str(ROOT / ".peers" / "python" / "bin"),
            str(ROOT / ".peers" / "node" / "node_modules" / ".bin"),
        ]
        path = os.pathsep.join([*programs, os.environ["PATH"]])
        os.environ.clear()
        os.environ.update(HOME=home, PATH=path)
        os.chdir(home)
        os.mkdir(".codewhale")
        Path(".codewhale", "mcp.json").write_text(json.dumps({"servers": SERVERS}), "utf-8")
        svg = asyncio.run(picture())
    # The picture should load no font from the web.
    (ROOT / "docs" / "manager.svg").write_text(
        re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL), "utf-8"
    )


if __name__ == "__main__":
    main()
