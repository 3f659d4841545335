"""The official SDKs' clients accept what the gateway makes of odd tools and results."""

import asyncio
import json

import pytest

from gateway.test_gateway_clients import ODD_TOOLS, odd_servers
from support import real
from support.harness import DEADLINE

LISTED = {f"mcp_odd_{name}" for name in ODD_TOOLS}
CALLED = ["mcp_array_t", "mcp_either_t", "mcp_nulls_t", "mcp_blocks_t"]


def test_the_typescript_sdk_accepts_them(cli):
    cli.servers(**odd_servers())
    driver = real.node_script("call_all.cjs", "@modelcontextprotocol/sdk")
    seen = json.loads(real.output_of(*driver, cli.program, *CALLED, env=cli.env, cwd=cli.workspace))
    assert set(seen["names"]) >= LISTED
    assert [len(result["content"]) for result in seen["results"]] == [1, 1, 2, 4]


@pytest.mark.parametrize(("mode", "numbers"), [("legacy", {"result": [1]}), ("auto", [1])])
def test_the_python_sdk_accepts_them(cli, mode, numbers):
    from mcp import Client, StdioServerParameters

    cli.servers(**odd_servers())
    args = ["serve", "--gateway", "--mode", "full-access"]
    command = StdioServerParameters(command=cli.program, args=args, env=cli.env, cwd=cli.workspace)

    async def drive():
        async with asyncio.timeout(DEADLINE), Client(command, mode=mode) as client:
            assert {each.name for each in (await client.list_tools()).tools} >= LISTED
            return [await client.call_tool(name, {}) for name in CALLED]

    results = asyncio.run(drive())
    assert results[0].structured_content == numbers
    assert not any(result.is_error for result in results)
