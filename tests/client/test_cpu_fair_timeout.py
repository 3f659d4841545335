"""Servers that start together share the processors, and that must not use up their `connect_timeout`."""

import os
import sys

import pytest

from support.fakes import HANG, codes, fake

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="pins processes to one core")

PIN = "import os, sys; os.sched_setaffinity(0, [int(sys.argv[1])]); os.execv(sys.argv[2], sys.argv[2:])"


def on_one_core(entry):
    core = min(os.sched_getaffinity(0))
    return entry | {"args": ["-S", "-c", PIN, str(core), entry["command"], *entry["args"]]}


def test_busy_servers_get_the_time_they_would_have_had_alone_and_a_hung_one_still_times_out(cli):
    # Together they need more than the timeout, and as they take turns, none is ready before the rest.
    count, cpu_seconds, timeout = (31, 0.5, 3) if os.environ.get("STRESS") else (10, 0.3, 2)
    busy = on_one_core(fake({"connect_timeout": timeout}, cpu_seconds=cpu_seconds))
    servers = {f"busy{number}": busy for number in range(count)}
    cli.servers(**servers, a_hung_one=fake({"connect_timeout": timeout}, **HANG))
    assert codes(cli("connect", "--json", code=1)) == dict.fromkeys(servers) | {"a_hung_one": "timeout"}


def test_idle_servers_do_not_keep_each_other_waiting(cli):
    # Each would be ready in time if the four were taken to be sharing one core.
    servers = {f"idle{number}": fake({"connect_timeout": 1}, slow_start=3.5) for number in range(4)}
    cli.servers(**servers)
    assert codes(cli("connect", "--json", code=1)) == dict.fromkeys(servers, "timeout")
