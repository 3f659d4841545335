"""Starting mcpctl as a fork of `fork_server.py`, which spares it Python's start and the imports."""

import json
import os
import select
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

SUPPORT = Path(__file__).parent
# Python or the C library reads these once, when a process starts.
START_UP_PREFIXES = ("PYTHON", "LANG", "LC_", "TZ", "LD_")


def start_up_settings(env):
    settings = {name: value for name, value in env.items() if name.startswith(START_UP_PREFIXES)}
    settings.pop("PYTHON_KEYRING_BACKEND", None)  # keyring reads it at its first use
    # A fork can add a folder of tests/ to its path, since none of them hides a library.
    folder = settings.get("PYTHONPATH", "")
    if os.pathsep not in folder and Path(folder).is_relative_to(SUPPORT.parent):
        del settings["PYTHONPATH"]
    return settings


class ForkServer:
    def __init__(self, home):
        self._env = {"HOME": str(home), "LANG": "C.UTF-8"}
        self._socket, theirs = socket.socketpair()
        self._responses = self._socket.makefile("rb")
        self._lock = threading.Lock()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", SUPPORT / "fork_server.py", str(theirs.fileno())],
                env=self._env,
                cwd=home,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )

    def can_start(self, env, options):
        """Whether a fork would behave as a new Python does, given this environment and these options of Popen."""
        known = options.keys() <= {"stdin", "stdout", "stderr", "bufsize"}
        return known and start_up_settings(env) == start_up_settings(self._env)

    def ask(self, request, descriptors=()):
        with self._lock:
            socket.send_fds(self._socket, [b" "], descriptors)
            self._socket.sendall(f"{json.dumps(request)}\n".encode())
            response = self._responses.readline()
        assert response, "the fork server has ended"
        return json.loads(response)

    def close(self):
        self._responses.close()
        self._socket.close()
        self._process.wait()


class Fork:
    """The part of `subprocess.Popen` that the tests use, for a child of the fork server."""

    def __init__(self, server, command, *, env, cwd, stdin, stdout, stderr, bufsize=-1):
        self.args, self.returncode = command, None
        self.stdin = self.stdout = self.stderr = None
        self._server, self._unsent, self._received = server, None, {}
        self._polling = threading.Lock()
        descriptors = []
        with ExitStack() as cleanup:
            for name, target in {"stdin": stdin, "stdout": stdout, "stderr": stderr}.items():
                if target == subprocess.PIPE:
                    ours, theirs = reversed(os.pipe()) if name == "stdin" else os.pipe()
                    setattr(self, name, os.fdopen(ours, "wb" if name == "stdin" else "rb", bufsize))
                    cleanup.callback(os.close, theirs)
                elif target == subprocess.DEVNULL:
                    theirs = cleanup.enter_context(open(os.devnull, "r+b")).fileno()
                elif target == subprocess.STDOUT:
                    theirs = descriptors[1]
                else:
                    theirs = target if isinstance(target, int) else target.fileno()
                descriptors.append(theirs)
            env = {name: os.fspath(value) for name, value in env.items()}
            request = {"command": command, "env": env, "cwd": str(cwd)}
            self.pid = server.ask(request, descriptors)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for stream in filter(None, [self.stdout, self.stderr, self.stdin]):
            with suppress(BrokenPipeError):
                stream.close()
        self.wait()

    def poll(self):
        with self._polling:
            if self.returncode is None:
                self.returncode = self._server.ask({"poll": self.pid})
        return self.returncode

    def wait(self, timeout=None):
        started, pause = time.monotonic(), 0.001
        while self.poll() is None:
            if timeout is not None and time.monotonic() - started > timeout:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(pause)
            pause = min(pause * 1.5, 0.05)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def communicate(self, input=b"", timeout=None):
        """After a timeout it can be called again, and loses nothing."""
        deadline = None if timeout is None else time.monotonic() + timeout

        def seconds_left():
            return deadline and max(deadline - time.monotonic(), 0)

        if self._unsent is None:
            self._unsent = memoryview(input)
            self._received = {stream: bytearray() for stream in (self.stdout, self.stderr) if stream}
        with selectors.PollSelector() as selector:
            for stream in (self.stdin, self.stdout, self.stderr):
                if stream and not stream.closed:
                    event = selectors.EVENT_WRITE if stream is self.stdin else selectors.EVENT_READ
                    selector.register(stream, event)
            while selector.get_map():
                if seconds_left() == 0:
                    raise subprocess.TimeoutExpired(self.args, timeout)
                for key, _ in selector.select(seconds_left()):
                    stream = key.fileobj
                    if not (self._send_some() if stream is self.stdin else self._receive_some(stream)):
                        selector.unregister(stream)
                        with suppress(BrokenPipeError):
                            stream.close()
        self.wait(seconds_left())
        return tuple(stream and bytes(self._received[stream]) for stream in (self.stdout, self.stderr))

    def _send_some(self):
        """Whether there is more to send."""
        try:
            self.stdin.flush()
            self._unsent = self._unsent[os.write(self.stdin.fileno(), self._unsent[: select.PIPE_BUF]) :]
        except BrokenPipeError:
            return False
        return bool(self._unsent)

    def _receive_some(self, stream):
        """Whether more may come."""
        self._received[stream] += (data := os.read(stream.fileno(), 65536))
        return bool(data)
