"""Running mcpctl on a pseudo-terminal."""

import os
import re
import select
import time

import psutil

from support.harness import DEADLINE, wait_until


class Terminal:
    def __init__(self, cli, *args, env=None, **options):
        self._main, child_side = os.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), child_side)
        self.process = cli.start(
            *args, env={"TERM": "xterm", "COLUMNS": "100", **(env or {})}, **streams, **options
        )
        os.close(child_side)
        self._bytes = b""
        self._position = 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.wait(DEADLINE)
        os.close(self._main)

    @property
    def raw(self):
        return self._bytes.decode(errors="replace")

    @property
    def text(self):
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.raw).replace("\r\n", "\n")

    def _read(self, deadline):
        ready = select.select([self._main], [], [], max(deadline - time.monotonic(), 0))[0]
        assert ready, f"the terminal stayed silent after:\n{self.text}"
        try:
            data = os.read(self._main, 65536)
        except OSError:  # how Linux says that the other side has closed
            return False
        self._bytes += data
        return bool(data)

    def expect(self, text):
        deadline = time.monotonic() + DEADLINE
        while (found := self.text.find(text, self._position)) < 0:
            assert self._read(deadline), f"{text!r} never appeared in:\n{self.text}"
        self._position = found + len(text)

    def wait_until_idle(self):
        """A question is printed a moment before mcpctl starts to wait for the answer."""
        process = psutil.Process(self.process.pid)
        wait_until(lambda: process.status() == psutil.STATUS_SLEEPING, "mcpctl to wait")

    def type(self, line):
        os.write(self._main, f"{line}\n".encode())

    def finish(self):
        deadline = time.monotonic() + DEADLINE
        while self._read(deadline):
            pass
        return self.process.wait(DEADLINE)
