"""A call to a kept server beside one through mcporter's daemon, and our daemon's memory. Linux only."""

import json
import subprocess
import sys

import psutil
from options import parse_options
from speed import installed, measure, milliseconds, ratio, set_up

from gateway import megabytes_alone, verdict
from support.harness import DEADLINE

TARGET = 0.35


def report(cli, mcporter, runs):
    entry = json.loads(cli.config.read_bytes())["mcpServers"]["everything"] | {"lifecycle": "keep-alive"}
    config = cli.write(
        cli.root / "kept.json", json.dumps({"mcpServers": {"everything": entry}, "imports": []})
    )

    def daemon(verb):
        command = [*mcporter, "--config", config, "daemon", verb]
        return subprocess.run(
            command, env=cli.env, cwd=cli.workspace, capture_output=True, timeout=DEADLINE
        ).stdout

    def is_right(output):
        return "The sum of 2 and 3 is 5" in output

    jobs = {
        "mcpctl": ([cli.program, "call", "everything", "get-sum", "a=2", "b=3"], is_right),
        "mcporter": ([*mcporter, "call", "everything.get-sum", "a=2", "b=3", "--config", config], is_right),
    }
    try:
        ours = psutil.Process(cli("start", "everything", "--json").json["servers"][0]["pid"])
        answers, exits = measure(cli, jobs, runs)
        assert b"everything" in daemon("status"), "mcporter did not use its daemon"
        size = megabytes_alone(ours)
    finally:
        cli("stop", "--all")
        daemon("stop")

    def compared(times):
        ours, theirs = times.values()
        return f"{milliseconds(ours)} against {milliseconds(theirs)}, {ratio(ours, theirs):.2f}"

    print(f"A kept call beside mcporter's daemon, to the exit: {compared(exits)}")
    return [
        verdict(f"To the answer: {compared(answers)} (at most {TARGET})", ratio(*answers.values()) <= TARGET),
        verdict(f"The daemon of a local server: {size:.0f} MB (under 40)", size < 40),
    ]


if __name__ == "__main__":
    options = parse_options(__doc__, runs=21)
    if options.wants("A kept server"):
        with installed() as cli:
            met = report(cli, set_up(cli)["mcporter"], options.runs)
        sys.exit(0 if all(met) else 1)
