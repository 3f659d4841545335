"""Real packages, installed through a loopback registry and fetched by the real npx and uvx."""

import os
from pathlib import Path

import pytest

from support import real
from support.registry import item, package

PACKAGES = {
    "npm": ("@modelcontextprotocol/server-memory", "2025.9.25", "2026.8.31", "read_graph"),
    "pypi": ("mcp-server-time", "2026.10.10", "2026.10.19", "get_current_time"),
}


@pytest.fixture(autouse=True)
def package_tools(cli):
    """They keep this machine's settings for its mirror and its certificates, and get caches of their own."""
    real.node()
    uv_folder = Path(real.python_peer("uvx")[0]).parent
    inherited = ("NPM_CONFIG_", "UV_", "PIP_", "SSL_", "NODE_EXTRA_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
    cli.env |= {name: value for name, value in os.environ.items() if name.upper().startswith(inherited)}
    cli.env |= {
        "PATH": os.pathsep.join([str(uv_folder), cli.env["PATH"]]),
        "NPM_CONFIG_CACHE": str(real.PEERS / "cache" / "npm"),
        "NPM_CONFIG_UPDATE_NOTIFIER": "false",
        "UV_CACHE_DIR": str(real.PEERS / "cache" / "uv"),
        "UV_PYTHON": real.python_peer("python")[0],
        "NPM_CONFIG_REGISTRY": real.output_of(real.system_program("npm"), "config", "get", "registry"),
    }


@pytest.mark.parametrize("kind", PACKAGES)
def test_it_installs_lists_its_tools_and_upgrades(cli, registry, kind):
    name, old, new, tool = PACKAGES[kind]
    registry.items = [item("com.example/real", old, packages=[package(name, old, kind)])]
    cli("install", "com.example/real", "--yes")
    assert f"mcp_real_{tool}(" in cli("tools").out

    registry.items.append(item("com.example/real", new, packages=[package(name, new, kind)]))
    cli("upgrade", "--yes")
    assert cli.entries()["real"]["args"][-1] == f"{name}@{new}"
    assert f"mcp_real_{tool}(" in cli("tools").out


@pytest.mark.parametrize(("kind", "tool"), [("npm", "npx"), ("pypi", "uvx"), ("pypi", "pip")])
def test_the_users_own_tool_knows_a_newer_version(cli, kind, tool):
    name, old, _, _ = PACKAGES[kind]
    if tool == "pip":
        cli.env["PATH"] = str(Path(cli.program).parent)
    cli("add", "old", "--", "npx" if kind == "npm" else "uvx", f"{name}@{old}")
    (found,) = cli("upgrade", "--check", "--json", code=1).json["servers"]
    assert (found["result"], found["latest"][:3]) == ("behind", "202")
