"""A Python that has imported mcpctl, and forks once for each command: fork_server.py SOCKET_FD

No command ever runs in this process, so a command cannot see anything that an earlier one left in memory.
`forks.py` is the other end of the socket, and `test_cold_imports.py` covers the imports that a fork is spared.
"""

import gc
import importlib
import json
import os
import pkgutil
import runpy
import socket
import sys
import tempfile
from contextlib import suppress

# Those that mcpctl imports inside functions. One that is missing here only costs time.
LAZY_LIBRARIES = [
    "anyio._backends._asyncio",
    "cryptography.hazmat.primitives.ciphers.aead",
    "cryptography.hazmat.primitives.kdf.hkdf",
    "ctypes",
    "filelock",
    "httpcore2",
    "jsonschema",
    "keyring.backends.fail",
    "psutil",
    "regex",
    "rich.console",
    "rich.table",
    "tomlkit",
    "tomllib",
]
# They read the state of their process when they are imported, so each fork runs them again.
PER_PROCESS = ["mcpctl.base.spawning.linux"]


def import_everything():
    import mcpctl

    # Textual reads its settings from the environment when it is imported, so that is left to the fork.
    sys.modules["textual"] = None
    for module in pkgutil.walk_packages(mcpctl.__path__, "mcpctl.", onerror=lambda _name: None):
        if not module.name.endswith("__main__"):
            # It may be for another platform. If it is broken, the commands that need it will say so.
            with suppress(Exception):
                importlib.import_module(module.name)
    for name in LAZY_LIBRARIES:
        importlib.import_module(name)
    del sys.modules["textual"]
    # A collection in a fork would otherwise copy every page of memory.
    gc.freeze()


def serve(connection):
    """Returns only in a fork, with the command to run and its three streams."""
    with connection, connection.makefile("rb") as lines:
        while True:
            first_byte, streams, _, _ = socket.recv_fds(connection, 1, 3)
            if not first_byte:
                os._exit(0)
            request = json.loads(lines.readline())
            if "poll" in request:
                has_ended, status = os.waitpid(request["poll"], os.WNOHANG)
                response = os.waitstatus_to_exitcode(status) if has_ended else None
            elif (response := os.fork()) == 0:
                return request, streams
            for descriptor in streams:
                os.close(descriptor)
            connection.sendall(f"{json.dumps(response)}\n".encode())


def open_streams(descriptors):
    """As Python does when it starts."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(descriptors[number], number)
        os.close(descriptors[number])
        earlier = getattr(sys, name)
        text = {"encoding": earlier.encoding, "errors": earlier.errors, "newline": "\n"}
        buffering = 1 if name == "stderr" else -1
        stream = open(number, earlier.mode, buffering, closefd=False, **text)  # noqa: SIM115
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def run(request, streams):
    open_streams(streams)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    tempfile.tempdir = None
    sys.path[:0] = filter(None, [os.environ.get("PYTHONPATH")])
    with suppress(ModuleNotFoundError):
        importlib.import_module("sitecustomize")
    for name in PER_PROCESS:
        importlib.reload(sys.modules[name])
    sys.argv = request["command"]
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    # Otherwise the one on a command's PYTHONPATH would count as imported.
    sys.modules.pop("sitecustomize", None)
    import_everything()
    run(*serve(socket.socket(fileno=int(sys.argv[1]))))
