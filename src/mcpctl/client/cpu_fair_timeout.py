"""Keeping a server's `connect_timeout` fair while it shares the processors with others that are starting.

Thirty servers that each need 3 s of CPU take 45 s on two cores. Only the time that a server would have had
alone counts against its deadline.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from mcpctl.client.connect_attempt import ConnectAttempt

# Most servers have started by the first look, so most commands never pay for one.
_FIRST_LOOK_SECONDS = 2.0
_LOOK_SECONDS = 0.5
# Below this many busy cores, the servers are waiting for something other than the CPU.
_BUSY_CORES = 0.5


class _Crowd:
    def __init__(self) -> None:
        self._starting: dict[asyncio.Timeout, ConnectAttempt] = {}
        self._cpu_seconds: dict[int, float] = {}
        self._last_look = 0.0
        self._timer: asyncio.TimerHandle | None = None

    @contextmanager
    def member(self, deadline: asyncio.Timeout, attempt: ConnectAttempt, seconds: float) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        if not self._starting:
            self._last_look = loop.time()
        self._starting[deadline] = attempt
        first_look = loop.time() + min(_FIRST_LOOK_SECONDS, seconds / 3)
        if self._timer is None or first_look < self._timer.when():
            self._look_at(first_look)
        try:
            yield
        finally:
            del self._starting[deadline]
            if not self._starting:
                self._look_at(None)

    def _look_at(self, when: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None if when is None else asyncio.get_running_loop().call_at(when, self._look)

    def _look(self) -> None:
        now = asyncio.get_running_loop().time()
        elapsed, self._last_look = now - self._last_look, now
        if len(self._starting) > 1 and (lost := self._time_lost_in(elapsed)):
            # Also for a server that is idle, as it may be waiting for a lock that a busy one holds.
            for deadline in self._starting:
                if (when := deadline.when()) is not None and not deadline.expired():
                    deadline.reschedule(when + lost)
        self._look_at(now + _LOOK_SECONDS)

    def _time_lost_in(self, elapsed: float) -> float:
        from mcpctl.base.processes.cpu import cpu_seconds

        before = self._cpu_seconds
        self._cpu_seconds = cpu_seconds([each.pid for each in self._starting.values() if each.pid])
        used = [total - before.get(pid, 0) for pid, total in self._cpu_seconds.items()]
        busy = [seconds for seconds in used if seconds > 0]
        if sum(busy) < elapsed * _BUSY_CORES:
            return 0
        # Alone, a busy server would have had a whole core.
        return max(elapsed - max(sum(busy), elapsed) / len(busy), 0)


fair_deadline = _Crowd().member
