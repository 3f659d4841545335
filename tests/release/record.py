"""Record a release, so that the tests in this folder hold every later version to it.

    .venv/bin/python tests/release/record.py PATH/TO/THE/RELEASE/bin/mcpctl

First add what is new in the release to plan.py. This writes recorded/VERSION/, which is never edited afterwards:
if a test fails against it, the change would break that release's users.
"""

import argparse
import json
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from release import observe, plan
from release.compare import flags_in, promised
from release.user import CACHED, RECORDED, new_user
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


def record_files(program, folder):
    with scratch_user(program) as user:
        cli = user.cli
        for name, content in plan.FILES.items():
            text = content if isinstance(content, str) else json.dumps(content, indent=2) + "\n"
            cli.write(cli.root / name, text.replace("@WINDOW_URL@", user.hosts.origin))
        for line in plan.SETUP:
            user.run(line)
        for name in plan.LOGINS:
            env = {"MCPCTL_NO_KEYRING": "1"} if name.startswith("plain") else {}
            login = user.run(f"login {name} --no-browser --scope read,write --json", env=env).json
            assert login["encrypted"] == name.startswith("encrypted"), login
        for path in cli.home.glob("mcpctl/cache/*"):
            path.unlink()
        cli("connect", *CACHED)
        paths = [path for top in (cli.user_home, cli.workspace) for path in top.rglob("*") if path.is_file()]
        user.save([p for p in paths if p.suffix != ".lock" and "backups" not in p.parts], folder)
        for path in filter(Path.is_file, folder.rglob("*")):
            assert not any(text.encode() in path.read_bytes() for text in local_text(user)), path


def record_interface(program, files):
    with scratch_user(program, files) as user:
        choices = {words: observe.completions(user, words) for words in plan.CHOICES}
        flags = {name: flags_in(user.run(f"{name} --help").out) for name in ["", *choices[""]]}
    scenarios, servers = {}, {}
    for name, lines in plan.SCENARIOS.items():
        with scratch_user(program, files) as user:
            scenarios[name] = [
                [line, promised(observe.command(user, line), local_text(user))] for line in lines
            ]
    for line, calls in plan.OWN_SERVERS.items():
        with scratch_user(program, files) as user:
            seen = observe.server(user, line, calls)
            seen["results"] = promised(seen["results"], local_text(user))
            servers[line] = [calls, seen]
    return {"choices": choices, "flags": flags, "scenarios": scenarios, "servers": servers}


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
    program = str(parser.parse_args().mcpctl.absolute())
    with scratch_user(program) as user:
        folder = RECORDED / user.run("--version").out.split()[-1]
    if folder.exists():
        sys.exit(f"{folder} exists; delete it if you mean to record that release again")
    record_files(program, folder / "files")
    for name, content in record_interface(program, folder / "files").items():
        (folder / f"{name}.json").write_bytes(f"{compact(content)}\n".encode())
    print(f"Recorded {folder}")


if __name__ == "__main__":
    main()
