import os
import shutil
import signal
import sys
from functools import cache

import pytest

pytest.register_assert_rewrite("support")

from mcpctl.config.launch.desktop_app import SYSTEM_PATH  # noqa: E402
from support.fakes import Web  # noqa: E402
from support.forks import ForkServer  # noqa: E402
from support.harness import Cli  # noqa: E402
from support.oauth import Guard, provider_at  # noqa: E402
from support.registry import Registry  # noqa: E402

# A background job or `nohup` hands ignored signals down, and mcpctl rightly goes on ignoring them.
for name in ("SIGINT", "SIGHUP"):
    if (number := getattr(signal, name, None)) and signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))


def pytest_addoption(parser):
    parser.addoption("--new-python", action="store_true", help="start a new Python for every mcpctl command")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Two more than there are cores, since some tests mostly wait."""
    return (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) + 2


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("first"))


@pytest.fixture(scope="session")
def fork_server(request, tmp_path_factory):
    """Windows cannot fork, and macOS's system libraries are not safe in a fork."""
    if sys.platform != "linux" or request.config.getoption("--new-python"):
        yield None
        return
    yield (server := ForkServer(tmp_path_factory.mktemp("fork-server")))
    server.close()


@cache
def without_own_launchers(path):
    """A desktop app's entry gets the full path of an npx or uvx from nvm or Homebrew, so results would vary."""
    return os.pathsep.join(
        folder
        for folder in path.split(os.pathsep)
        if folder in SYSTEM_PATH.split(":")
        or not any(shutil.which(name, path=folder) for name in ("npx", "uvx"))
    )


@pytest.fixture
def cli(request, tmp_path, fork_server):
    made = Cli(tmp_path.resolve(), fork_server=fork_server)
    if os.name != "nt" and request.path.parent.name != "interop":
        made.env["PATH"] = without_own_launchers(made.env["PATH"])
    yield made
    if list(made.home.glob("mcpctl/kept/*.json")):
        made("stop", "--all", cwd=made.root)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "server.log"


@pytest.fixture
def start_provider():
    """tests/interop/ replaces this fixture, to run the same tests against oidc-provider."""
    return provider_at


@pytest.fixture
def provider(start_provider):
    with start_provider() as started:
        yield started


@pytest.fixture
def guard(provider):
    return Guard(provider)


@pytest.fixture
def docs(cli, web, guard):
    """A configured server that wants a login."""
    server = web(guard)
    cli.servers(docs={"url": server.url})
    return server


@pytest.fixture
def web():
    """Starts scriptable HTTP servers on loopback."""
    started = []

    def start(*args, **options):
        started.append(Web(*args, **options))
        return started[-1]

    yield start
    for server in started:
        server.close()


@pytest.fixture
def registry(cli):
    cli.env["MCPCTL_REGISTRY"] = (started := Registry()).origin
    yield started
    started.close()
