"""On PYTHONPATH, this sends SIGKILL to Python right after its Nth file operation, N being $KILL_AFTER.

Counting starts when a path below $KILL_FOLDER is first opened for writing. A timer almost never hits
the millisecond in which a file is half written; this hits every step of it.
"""

import os
import signal
import sys

OPERATIONS = {"open", "write", "flush", "truncate", "fsync", "close", "chmod", "replace", "rename", "unlink"}
left = int(os.environ["KILL_AFTER"])


def count(_frame, event, function):
    global left
    if event == "c_return" and function.__name__ in OPERATIONS and not isinstance(function.__self__, str):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)


def start_counting(event, args):
    writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
    if writes and str(args[0]).startswith(os.environ["KILL_FOLDER"]) and not sys.getprofile():
        sys.setprofile(count)


sys.addaudithook(start_counting)
