"""Running mcpctl and noting what it does, in the same way for a recording and for a test."""

import json
from contextlib import suppress
from pathlib import Path

from release.compare import broken, flags_in, outline
from support.wire import Wire


def command(user, line):
    result = user.run(line, code=None)
    seen = {"exit": result.code}
    # Output that is not JSON is wording. If JSON was recorded, the key is missed.
    with suppress(ValueError):
        seen["json"] = result.json
    return seen


def flag_differences(cli, command, recorded):
    def help_with(flags):
        """The parser refuses an unknown flag before it shows the help, so a flag may be hidden."""
        words = []
        for flag, kind in flags.items():
            if kind != "switch":
                words += [flag, "1" if kind == "value" else kind[0]]
            elif flag != "--version":
                words.append(flag)
        result = cli(*command.split(), *words, "--help", code=None)
        return flags_in(result.out) if result.code == 0 else {}

    differences = []
    if not (listed := help_with(recorded)):
        listed = help_with({})
        refused = [flag for flag, kind in recorded.items() if not help_with({flag: kind})]
        differences = [f"{flag} is refused" for flag in refused or ["a mix of its flags"]]
    for flag in recorded.keys() & listed.keys():
        takes_anything_now = isinstance(recorded[flag], list) and listed[flag] == "value"
        differences += [] if takes_anything_now else broken(recorded[flag], listed[flag], flag)
    return differences


def completions(user, words):
    """What the installed completion scripts are offered after these words."""
    return [line.partition("\t")[0] for line in user.run(f"__complete {words} =").out.splitlines()]


def server(user, line, calls):
    with Wire(user.cli.start(*line.split())) as wire:
        tools = {
            tool["name"]: {key: outline(tool[key]) for key in ("inputSchema", "outputSchema") if key in tool}
            for tool in wire.request("tools/list")["tools"]
        }
        results = [result_of(wire.call(name, **arguments)) for name, arguments in calls]
    results = with_relative_paths(results, user.cli.root)
    return {"tools": tools, "results": results, "exit": wire.process.returncode}


def with_relative_paths(value, root):
    if isinstance(value, dict):
        return {key: with_relative_paths(item, root) for key, item in value.items()}
    if isinstance(value, list):
        return [with_relative_paths(item, root) for item in value]
    if isinstance(value, str) and Path(value).is_relative_to(root):
        return Path(value).relative_to(root).as_posix()
    return value


def result_of(reply):
    if "error" in reply:
        return {"error": reply["error"]}
    seen = {"isError": reply.get("isError", False)}
    if "structuredContent" in reply:
        seen["structuredContent"] = reply["structuredContent"]
    with suppress(ValueError):
        seen["json"] = json.loads(reply["content"][0]["text"])
    return seen
