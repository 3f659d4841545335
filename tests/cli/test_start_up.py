"""What the everyday commands load, which is most of the time that they take."""

import pytest

from support.fakes import fake
from support.harness import posix_only
from support.wire import Wire

PROFILE = {"PYTHONPROFILEIMPORTTIME": "1"}
# Says at the start of each process whether asyncio has been imported.
WATCHER = """
import sys

def watch(event, _arguments):
    if event == "subprocess.Popen":
        print("asyncio loaded:", "asyncio" in sys.modules, file=sys.stderr)

sys.addaudithook(watch)
"""


def loaded(profile):
    lines = (line for line in profile.splitlines() if line.startswith("import time:"))
    return {line.rpartition("|")[2].strip() for line in lines}


def own(profile):
    modules = sorted(name for name in loaded(profile) if name.startswith("mcpctl."))
    assert "mcpctl.cli.main" in modules
    return modules


# Before you raise a limit, try to import the new module in the function that needs it.
@posix_only
@pytest.mark.parametrize(
    ("arguments", "limit"), [("list", 77), ("tools s", 136), ("call s echo", 153), ("validate --all", 210)]
)
def test_a_command_loads_few_modules(cli, arguments, limit):
    cli.servers(s=fake())
    assert len(own(cli(*arguments.split(), env=PROFILE).err)) <= limit


@posix_only
def test_tools_over_http_loads_few_modules(cli, web):
    cli.servers(s={"url": web().url})
    assert len(own(cli("tools", env=PROFILE).err)) <= 153


@posix_only
def test_a_kept_call_loads_few_modules(cli):
    cli.servers(s=fake())
    cli("start", "s")
    assert len(own(cli("call", "s", "echo", env=PROFILE).err)) <= 153


@posix_only
def test_an_idle_proxy_loads_few_modules(cli):
    cli.servers(s=fake() | {"lazy": True})
    for _ in ("fills the cache", "answers from it"):
        with Wire(cli.start("proxy", "s", env=PROFILE)) as client:
            client.names()
    assert len(own(client.err)) <= 103


@posix_only
def test_list_leaves_out_the_slow_standard_modules(cli):
    cli.servers(s=fake())
    modules = loaded(cli("list", env=PROFILE).err)
    assert "typer.main" in modules
    assert not modules & {
        "asyncio",
        "logging",
        "subprocess",
        "shutil",
        "difflib",
        "hashlib",
        "socket",
        "uuid",
    }


@posix_only
@pytest.mark.parametrize("arguments", ["tools", "call s echo", "call s.echo", "validate --all"])
def test_a_server_starts_once_and_before_asyncio_is_imported(cli, arguments):
    cli.servers(s=fake())
    folder = cli.write(cli.root / "watcher" / "sitecustomize.py", WATCHER).parent
    said = cli(*arguments.split(), new_python=True, env={"PYTHONPATH": str(folder)}).err
    assert [line for line in said.splitlines() if "asyncio loaded" in line] == ["asyncio loaded: False"]


@pytest.mark.parametrize("name", ["s echo", "s.echo", "mcp_s_echo"])
def test_a_refused_call_gives_its_server_no_head_start(cli, log, name):
    cli.servers(s=fake(log=log))
    assert "Plan mode" in cli("call", *name.split(), "--mode", "plan", code=1).err
    assert not log.exists()
