"""What a release says that it has, and which of that the recordings lack.

The list is taken from the release's own docs, so it does not depend on what plan.py thought of. What main has
added since is not in it, and needs no record yet.
"""

import json
import re
import subprocess
import textwrap
import tomllib

from release.compare import broken, flags_in
from release.user import numbers
from support.harness import DEADLINE, ROOT

DISPOSABLE = {"cache/*.json"}
# In the docs' outline of the JSON, these stand where a key could.
PROSE = {"add", "and", "as", "each", "the", "with"}


def read(release, name):
    return json.loads((release / f"{name}.json").read_bytes())


def records(releases, kind):
    """Each record to replay, by a name such as "0.2.0/flags/sync", as (release, key, value)."""
    found = {}
    for index, release in enumerate(releases):
        # A later list that holds all of this one tests the same.
        later = [read(each, kind) for each in releases[index + 1 :] if kind in ("flags", "choices")]
        for key, value in read(release, kind).items():
            if all(broken(value, each.get(key)) for each in later):
                found[f"{release.name}/{kind}/{key or 'mcpctl'}"] = (release, key, value)
    return found


def documented(commit):
    def page(path):
        command = ["git", "show", f"{commit}:docs/{path}"]
        return subprocess.check_output(command, cwd=ROOT, timeout=DEADLINE, encoding="utf-8")

    listed = {
        "commit": commit,
        "flags": documented_flags(page("reference/commands.md")),
        **documented_json(page("reference/output.md")),
        "formats": documented_formats(page("architecture.md")),
    }
    assert all(listed.values()), f"the layout of the docs has changed: {listed}"
    return listed


def documented_flags(page):
    sections = re.findall(r"^#{3,4} (.+)\n+```text\n([^\0]*?)\n```", page, re.MULTILINE)
    shared = page.partition("## Shared options")[2].partition("\n## ")[0]
    shared = textwrap.indent(shared, "  ")
    return {name: list(flags_in(text)) for name, text in [("", shared), *sections]}


def documented_json(page):
    """The keys of each command, and those of the objects that commands share, such as STATUS."""
    outline = page.partition("## JSON")[2].partition("```text\n")[2].partition("```")[0]
    keys, objects = {}, {}
    for subject, text in re.findall(r"^(\w+(?: \w+)?) +([^\n]*(?:\n .*)*)", outline, re.MULTILINE):
        names = set(re.findall(r'(?:[{,]|\b(?:with|and|as) )(?=\s*"?([a-z]\w*))', text)) - PROSE
        # "a command that cannot do its job" is not a command's name.
        if names and subject != "a command":
            (objects if subject.isupper() else keys)[subject] = sorted(names)
    return {"keys": keys, "objects": objects}


def documented_formats(page):
    """Each file's pattern, with its version."""
    rows = re.findall(r"^\|(.+?)\| (\d+) \|", page.partition("## Stored formats")[2], re.MULTILINE)
    return {
        name.replace("CLIENT", "*"): int(version)
        for names, version in rows
        for name in re.findall(r"`(.+?)`", names)
        if name not in DISPOSABLE
    }


def objects_in(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from objects_in(item)


def keys_in(value):
    return {key for found in objects_in(value) for key in found}


def command_of(line, commands):
    words = line.removeprefix("--json ").removeprefix("mcp ").split()
    return two if (two := " ".join(words[:2])) in commands else words[0]


def version_of(path):
    parse = tomllib.loads if path.suffix == ".toml" else json.loads
    return parse(path.read_text(encoding="utf-8"))["version"]


def unrecorded(releases):
    """What the last of these releases has, but none of the recordings."""
    newest = releases[-1]
    listed, flags = read(newest, "inventory"), read(newest, "flags")
    outputs = {}
    for release in releases:
        steps = [step for scenario in read(release, "scenarios").values() for step in scenario]
        for line, seen in [*steps, *((line, {}) for line in read(release, "servers"))]:
            outputs.setdefault(command_of(line, listed["flags"]), []).append(seen.get("json"))

    missing = []
    was_run = {"", *outputs, *(command.split()[0] for command in outputs)}
    for command in dict.fromkeys([*listed["flags"], *read(newest, "choices")[""]]):
        if command not in was_run:
            missing.append(f"the command {command}")
        lacking = [flag for flag in listed["flags"].get(command, []) if flag not in flags.get(command, {})]
        missing += [f"the flag {flag} of {command or 'mcpctl'}" for flag in lacking]
    for command, keys in listed["keys"].items():
        recorded = keys_in(outputs.get(command))
        missing += [f"the key {key} of {command}" for key in keys if key not in recorded]
    objects = list(objects_in(list(outputs.values())))
    for name, keys in listed["objects"].items():
        alike = [found for found in objects if len(found.keys() & keys) > len(keys) / 2]
        lacking = min((set(keys) - keys_in(found) for found in alike), key=len, default=keys)
        missing += [f"the key {key} of {name}" for key in sorted(lacking)]
    for pattern, version in listed["formats"].items():
        if not any(version in (None, version and version_of(path)) for path in newest.rglob(pattern)):
            missing.append(f"a file {pattern}")
    return missing


def version_errors(version, in_changelog, recorded):
    """Main is the version after the newest recording, so a bump cannot leave a release out."""
    errors = [f"{each} is released, but not recorded" for each in in_changelog[1:] if each not in recorded]
    if in_changelog[0] != version:
        errors.append(f"the changelog does not begin with {version}")
    major, minor, patch = numbers(recorded[-1])
    if numbers(version) not in [(major, minor, patch + 1), (major, minor + 1, 0), (major + 1, 0, 0)]:
        errors.append(f"{version} does not directly follow {recorded[-1]}, the newest recording")
    return errors
