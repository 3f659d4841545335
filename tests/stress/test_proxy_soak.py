"""Ten proxies under crashes, dropped streams, expiring tokens and edits."""

import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil

from support.fakes import either, fake, pids, sent
from support.harness import DEADLINE, is_running, rounds, wait_until, worker_of
from support.oauth import log_in
from support.wire import Wire

AT_ONCE = 10
MAX_GROWTH_BYTES = 8 * 1024 * 1024


def drop_some(handler, seen):
    """The call has run, but its stream ends without the answer."""
    if seen.step != "tools/call":
        return False
    handler.server.ran.append(number := seen.message["params"]["arguments"]["n"])
    return number % 97 == 0 and handler.stream()


def test_no_call_is_lost_or_repeated_and_memory_is_flat(cli, web, guard, provider, tmp_path):
    # 50,000 calls in full.
    batches = len(rounds(500))
    remote = web(either(guard, drop_some))
    remote.socket.listen(128)
    remote.ran = []
    logs = {f"local{n}": tmp_path / f"{n}.log" for n in range(5)}
    cli.servers(docs={"url": remote.url}, **{name: fake(log=log) for name, log in logs.items()})
    provider.control(lifetime=3)
    log_in(cli, "docs")
    file = cli.home / "mcp.json"
    whole = file.read_text("utf-8")

    def disturb(name, dice):
        if name in logs:
            with suppress(psutil.Error):
                psutil.Process(pids(logs[name])[-1]).kill()
        else:
            file.write_text(whole[: dice.randrange(len(whole) - 2)], "utf-8")

    def work(index, name, client):
        dice, answered, sizes = random.Random(index), [], []
        for batch in range(batches):
            first = (index * batches + batch) * AT_ONCE
            numbers = range(first, first + AT_ONCE)
            calls = {n: client.begin("tools/call", name="echo", arguments={"n": n}) for n in numbers}
            # Rarely enough for a local server's pause to stay short.
            if batch % (max(batches // 4, 10)) == 5:
                disturb(name, dice)
            for number, call in calls.items():
                reply = call.result(DEADLINE)
                if "result" in reply:
                    assert json.loads(reply["result"]["content"][0]["text"]) == {"n": number}
                    answered.append(number)
                else:
                    assert reply["error"]["data"]["code"] in ("exited", "disconnected"), reply
            if name == "docs" and batch % 10 == 6:
                file.write_text(whole, "utf-8")
            sizes.append(worker_of(client.process).memory_info().rss)
        assert sizes[-1] - sizes[batches // 4] < MAX_GROWTH_BYTES
        return answered

    names = [*logs, *["docs"] * 5]
    with ExitStack() as stack, ThreadPoolExecutor(len(names)) as threads:
        clients = [stack.enter_context(Wire(cli.start("proxy", name))) for name in names]
        answered = [n for each in threads.map(work, range(len(names)), names, clients) for n in each]
    ran = Counter(remote.ran)
    ran.update(call["params"]["arguments"]["n"] for log in logs.values() for call in sent(log, "tools/call"))
    assert set(ran.values()) == {1}
    assert ran.keys() >= set(answered)
    assert len(answered) > 0.9 * len(names) * batches * AT_ONCE
    wait_until(lambda: not any(is_running(pid) for log in logs.values() for pid in pids(log)), "the servers")
