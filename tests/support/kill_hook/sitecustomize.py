"""On PYTHONPATH, this sends SIGKILL to Python right after its Nth file operation, N being $KILL_AFTER.

Counting starts when a path below $KILL_FOLDER is first opened for writing. A timer almost never hits
the millisecond in which a file is half written; this hits every step of it.

With $FAULT it kills nothing, but sends that signal, or for "full" lets no file grow from then on.

With $SAVE_FILE it kills nothing. It saves that JSON file as a client would, with one more item in "saves",
and does so again after every $SAVE_EVERY further operations. $SAVE_HOW is "rename" or "in-place".
"""

import io
import json
import os
import resource
import signal
import sys
from pathlib import Path

OPERATIONS = {"open", "write", "flush", "truncate", "fsync", "close", "chmod", "replace", "rename", "unlink"}
IN_MEMORY = (str, io.BytesIO)
left = int(os.environ["KILL_AFTER"])


def count(_frame, event, function):
    global left
    if (
        event == "c_return"
        and function.__name__ in OPERATIONS
        and not isinstance(function.__self__, IN_MEMORY)
    ):
        left -= 1
        if left == 0 and "SAVE_FILE" in os.environ:
            save(Path(os.environ["SAVE_FILE"]))
            left = int(os.environ.get("SAVE_EVERY", 0))
        elif left == 0 and os.environ.get("FAULT") == "full":
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        elif left == 0:
            os.kill(os.getpid(), signal.Signals[os.environ.get("FAULT", "SIGKILL")])


def save(file):
    data = json.loads(file.read_bytes())
    data["saves"].append(len(data["saves"]))
    written = file.with_suffix(".new") if os.environ["SAVE_HOW"] == "rename" else file
    written.write_text(json.dumps(data), encoding="utf-8")
    written.replace(file)
    print("client saved", file=sys.stderr)


def start_counting(event, args):
    writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
    if writes and str(args[0]).startswith(os.environ["KILL_FOLDER"]) and not sys.getprofile():
        sys.setprofile(count)


sys.addaudithook(start_counting)
