"""The real npx and uvx, between a private feed and a public one that has a package of the same name."""

import os
from contextlib import closing
from pathlib import Path

import pytest

from support import real
from support.feeds import Feed
from support.registry import item, package

pytestmark = pytest.mark.parametrize(
    ("kind", "name"), [("npm", "acme"), ("npm", "@acme/a"), ("pypi", "acme")]
)


@pytest.fixture
def public(cli):
    """The user's settings name it in each way that could go before the entry's feed, or after it."""
    real.system_program("npx")
    with closing(Feed("public", ("1.0.0", "9.0.0"))) as feed:
        index = f"{feed.origin}/simple"
        cli.write(cli.user_home / ".npmrc", f"registry={feed.origin}\n@acme:registry={feed.origin}\n")
        cli.write(cli.user_home / ".config/uv/uv.toml", f'[[index]]\nurl = "{index}"\n')
        cli.env |= {
            "PATH": os.pathsep.join([str(Path(real.python_peer("uvx")[0]).parent), cli.env["PATH"]]),
            "NPM_CONFIG_UPDATE_NOTIFIER": "false",
            "UV_PYTHON": real.python_peer("python")[0],
            "UV_DEFAULT_INDEX": index,
            "UV_EXTRA_INDEX_URL": index,
        }
        yield feed


@pytest.fixture
def private(cli, registry, kind, name):
    with closing(Feed("private", ("1.0.0", "2.0.0"))) as feed:
        registry.items = [
            item("com.acme/s", packages=[package(name, kind=kind, registryBaseUrl=feed.origin)])
        ]
        cli("install", "com.acme/s", "--yes")
        yield feed


def test_a_public_package_that_ran_before_does_not_run_again(cli, public, private, kind, name):
    earlier = f"npx -y {name}@1.0.0" if kind == "npm" else f"uv tool install {name}==1.0.0"
    assert cli.shell(f"{earlier} </dev/null").returncode == 0
    public.seen.clear()
    assert "mcp_s_private(" in cli("tools").out
    assert not public.seen


def test_a_package_that_the_feed_lacks_is_not_sought_elsewhere(cli, public, private):
    private.versions = ()
    cli("tools", code=1)
    assert not public.seen


@pytest.mark.usefixtures("private")
def test_a_teammates_upgrade_asks_only_the_feed(cli, public):
    cli.servers(copied=cli.entries()["s"])
    (found,) = cli("upgrade", "--check", "--json", code=1).json["servers"]
    assert found["latest"] == "2.0.0"
    assert not public.seen
