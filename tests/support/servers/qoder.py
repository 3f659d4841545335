"""Stands in for qodercli 1.1, with its output shapes. STAND_IN holds a JSON script for the run."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

script = json.loads(Path(os.environ["STAND_IN"]).read_text("utf-8"))
sleeper = [sys.executable, "-c", "import time; time.sleep(300)"]
pids = [os.getpid()]
if script.get("children"):
    pids += [subprocess.Popen(sleeper, start_new_session=own).pid for own in (False, True)]
seen = {
    "argv": sys.argv[1:],
    "cwd": os.getcwd(),
    "env": dict(os.environ),
    "stdin": sys.stdin.read(),
    "pids": pids,
}
Path("seen.tmp").write_text(json.dumps(seen), "utf-8")
Path("seen.tmp").replace("seen.json")

sys.stderr.write(script.get("stderr", ""))
sys.stderr.flush()
# A byte at a time, so that characters arrive in pieces.
for byte in script.get("stdout", "").encode():
    os.write(1, bytes([byte]))
while script.get("flood"):
    os.write(1, b"x" * 65536)
if script.get("hang"):
    time.sleep(300)
sys.exit(script.get("exit", 0))
