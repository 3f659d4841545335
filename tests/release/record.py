"""Record a release, so that the tests in this folder hold every later version to it.

    .venv/bin/python tests/release/record.py PATH/TO/THE/RELEASE/bin/mcpctl

The release must be installed from a git URL. First add what is new in it to plan.py. This writes
recorded/VERSION/, which is never edited afterwards: if a test fails against it, the change would break that
release's users. CONTRIBUTING.md has the steps.
"""

import argparse
import json
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from release import inventory, observe, plan
from release.compare import broken, flags_in, promised
from release.user import BACKED_UP, NO_PROCESS, RECORDED, RELEASES, files_in, new_user, replace
from support.harness import ROOT


@contextmanager
def scratch_user(program, files=None):
    with TemporaryDirectory() as root, new_user(Path(root), program) as user:
        if files:
            user.restore(files)
        yield user


def local_text(user):
    """Text that must not reach a recording."""
    program_folder = Path(user.cli.program).parent
    return [user.cli.root.name, user.hosts.origin, *map(str, (ROOT, sys.prefix, program_folder))]


def store_files(user):
    """Has the user's mcpctl write a file of each format. It leaves a kept server running."""
    values = {"@WINDOW_URL@": user.hosts.origin, "@PYTHON@": sys.executable}
    for name, content in plan.FILES.items():
        text = content if isinstance(content, str) else json.dumps(content, indent=2) + "\n"
        user.cli.write(user.cli.root / name, replace(text, values))
    for step in plan.SETUP:
        line, options = (step, {}) if isinstance(step, str) else step
        user.run(replace(line, values), **options)


def worth_keeping(cli, placeholders):
    """The cache is disposable, and of the many backups the newest of two files will do."""
    left_out = {"cache", "backups"}
    paths = [*files_in(cli.user_home), *files_in(cli.workspace)]
    paths = [p for p in paths if p.suffix != ".lock" and not left_out & set(p.relative_to(cli.root).parts)]
    stems = [placeholders[f"@BACKUP_OF_{name}@"] for name in BACKED_UP]
    return paths + [max(cli.home.glob(f"mcpctl/backups/*.{stem}.*.bak")) for stem in stems]


def record_files(program, folder):
    with scratch_user(program) as user:
        store_files(user)
        try:
            placeholders = user.placeholders(user.cli.root)
            user.save(worth_keeping(user.cli, placeholders), folder)
        finally:
            user.run("stop --all")
        for path in folder.rglob("kept/*.json"):
            kept = json.loads(path.read_bytes())
            gone = {"address": "@SOCKET@", "processes": [NO_PROCESS for _ in kept["processes"]]}
            path.write_bytes(json.dumps(kept | gone).encode())
        saved = b"".join(str(p.relative_to(folder)).encode() + p.read_bytes() for p in files_in(folder))
        assert [text for text in local_text(user) if text.encode() in saved] == []
        # A digest that was not replaced is not computed as the release computes it.
        assert [name for name in placeholders if name.encode() not in saved] == []


def record_scenario(program, files, lines):
    with scratch_user(program, files) as user:
        return [[line, promised(observe.command(user, line), local_text(user))] for line in lines]


def record_interface(program, files, earlier):
    with scratch_user(program, files) as user:
        choices = {words: observe.completions(user, words) for words in plan.CHOICES}
        commands = ["", *choices[""], *(f"secret {name}" for name in choices["secret"])]
        flags = {name: flags_in(user.run(f"{name} --help").out) for name in commands}
    scenarios = {name: record_scenario(program, files, lines) for name, lines in plan.SCENARIOS.items()}
    known = {line: seen for each in earlier for line, (_, seen) in inventory.read(each, "servers").items()}
    servers = {}
    for line, calls in plan.OWN_SERVERS.items():
        with scratch_user(program, files) as user:
            seen = observe.server(user, line, calls)
            seen["results"] = promised(seen["results"], local_text(user))
        if broken(seen, known.get(line)):
            servers[line] = [calls, seen]
    return {"choices": choices, "flags": flags, "scenarios": scenarios, "servers": servers}


def record_inventory(program, earlier):
    """What the release's docs name, and the keys that it has added to the earlier scenarios' JSON."""
    (origin,) = Path(program).parents[1].glob("lib/*/site-packages/mcpctl-*.dist-info/direct_url.json")
    listed = inventory.documented(json.loads(origin.read_bytes())["vcs_info"]["commit_id"])
    listed["formats"] |= plan.UNLISTED_FORMATS
    for release in earlier:
        for steps in inventory.read(release, "scenarios").values():
            replayed = record_scenario(program, release / "files", [line for line, _ in steps])
            for (line, old), (_, new) in zip(steps, replayed, strict=True):
                if added := inventory.keys_in(new.get("json")) - inventory.keys_in(old.get("json")):
                    command = inventory.command_of(line, listed["flags"])
                    listed["keys"][command] = sorted({*listed["keys"].get(command, []), *added})
    return listed


def compact(value, indent=""):
    """JSON with each short value on one line."""
    text, inner = json.dumps(value), indent + " "
    if len(text) <= 240 or not isinstance(value, dict | list):
        return text
    if isinstance(value, list):
        items = [compact(item, inner) for item in value]
    else:
        items = [f"{json.dumps(key)}: {compact(item, inner)}" for key, item in value.items()]
    return f"{text[0]}\n" + ",\n".join(inner + item for item in items) + f"\n{indent}{text[-1]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mcpctl", type=Path, help="the release's command")
    parser.add_argument("--version", help="the release's version, if it reports another")
    options = parser.parse_args()
    program = str(options.mcpctl.absolute())
    with scratch_user(program) as user:
        folder = RECORDED / (options.version or user.run("--version").out.split()[-1])
    if folder.exists():
        sys.exit(f"{folder} exists; delete it if you mean to record that release again")
    record_files(program, folder / "files")
    records = record_interface(program, folder / "files", RELEASES)
    records["inventory"] = record_inventory(program, RELEASES)
    for name, content in records.items():
        (folder / f"{name}.json").write_bytes(f"{compact(content)}\n".encode())
    print(f"Recorded {folder}")


if __name__ == "__main__":
    main()
