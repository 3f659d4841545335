"""Reading a line from stdin without blocking the event loop."""

from contextlib import suppress

from mcpctl.base.aio import in_daemon_thread

_MAX_LINE_BYTES = 64 * 1024


async def read_line() -> str | None:
    """A line of stdin, or None at EOF. Unbuffered, so that a cancelled read holds no lock at exit."""

    def read() -> bytes:
        with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as stdin:
            return stdin.readline(_MAX_LINE_BYTES)
        return b""

    line = await in_daemon_thread(read)
    return line.decode(errors="replace").rstrip("\r\n") if line else None
