"""The manager in tmux."""

import os
import shlex
import signal
import subprocess

import pytest

from support import real
from support.fakes import fake, pids
from support.harness import is_running, posix_only, wait_until


@posix_only
@pytest.mark.parametrize("way_out", ["q", "C-c", "SIGTERM", "hang-up"])
def test_in_a_real_terminal_no_way_out_leaves_a_process(cli, log, way_out):
    program = real.system_program("tmux")
    cli.servers(数据库=fake({"required": True}, log=log, stubborn=True, grandchildren=["same-group"]))
    env = cli.env | {"NO_COLOR": "1"}

    def tmux(*args):
        command = [program, "-u", "-L", f"mcpctl-{os.getpid()}-{way_out}", *args]
        return subprocess.run(command, env=env, cwd=cli.workspace, capture_output=True, text=True).stdout

    command = f"exec {shlex.quote(cli.program)} manage"
    pid = int(tmux("new-session", "-dP", "-F", "#{pane_pid}", "-x", "80", "-y", "24", command))
    try:
        wait_until(lambda: "数据库  ● connected" in tmux("capture-pane", "-p"), "the table")
        assert "q\xa0quit" in tmux("capture-pane", "-p")
        if way_out == "SIGTERM":
            os.kill(pid, signal.SIGTERM)
        else:
            tmux("kill-session") if way_out == "hang-up" else tmux("send-keys", way_out)
        wait_until(lambda: not is_running(pid), "the manager to end")
    finally:
        tmux("kill-server")
    assert not any(map(is_running, pids(log)))
