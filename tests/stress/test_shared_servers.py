"""Sixteen clients of one shared server join, call and die at random."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from support.fakes import crowded, pids, sent
from support.harness import is_running, posix_only, rounds, wait_until
from support.wire import Wire


@posix_only
def test_each_gets_its_own_results_and_nothing_is_left(cli, log):
    cli.servers(s=crowded({"connect_timeout": 60}, log=log))
    cli.fork_server = None

    def live(seat):
        served_by = set()
        for life in rounds(20):
            dice = random.Random(f"{seat}/{life}")
            with Wire(cli.start("proxy", "s"), modern=dice.random() < 0.5) as client:
                numbers = [seat * 10_000 + life * 100 + call for call in range(dice.randrange(1, 20))]
                for n in numbers:
                    result = client.request(
                        "tools/call", name="do", arguments={"n": n}, _meta={"progressToken": 1}
                    )
                    said = json.loads(result["content"][0]["text"])
                    assert said["n"] == n
                    served_by.add(said["pid"])
                assert [each["params"]["progress"] for each in client.notifications] == numbers
                if dice.random() < 0.6:
                    with suppress(BrokenPipeError):
                        client.begin("tools/call", name="do", arguments={"hold": dice.random() < 0.5})
                    client.process.kill()
        return served_by

    with Wire(cli.start("proxy", "s")), ThreadPoolExecutor(16) as seats:
        served_by = set().union(*seats.map(live, range(16)))
    assert [*served_by] == pids(log)
    numbers = [n for call in sent(log, "tools/call") if (n := call["params"]["arguments"].get("n"))]
    assert len(numbers) == len(set(numbers))
    wait_until(lambda: not is_running(pids(log)[0]), "the server to end")
    wait_until(lambda: not list(cli.home.glob("mcpctl/kept/*.json")), "the daemon to end")
