"""The official SDKs' clients, driving the gateway in front of real servers."""

import asyncio
import json

import pytest

from gateway.test_gateway import OWN
from support import real
from support.harness import DEADLINE


@pytest.fixture
def real_servers(cli):
    cli("add", "ev", "--", *real.everything())
    cli("add", "sdk", "--", *real.SDK_SERVER)


@pytest.mark.usefixtures("real_servers")
def test_the_typescript_sdk_drives_it(cli):
    driver = real.node_script("drive.cjs", "@modelcontextprotocol/sdk")
    seen = json.loads(real.output_of(*driver, cli.program, env=cli.env, cwd=cli.workspace))
    assert {"mcp_ev_echo", "mcp_sdk_add", *OWN} <= set(seen["names"])
    assert "temperature" in seen["weather"]["structuredContent"]
    assert seen["program"]["structuredContent"]["body"]["return"] == 5
    assert len(seen["asked"]) == 2


@pytest.mark.usefixtures("real_servers")
@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_python_sdk_drives_it_in_both_eras(cli, mode, version):
    from mcp import Client, StdioServerParameters, types

    asked, progress = [], []

    async def answer(_context, params):
        asked.append(params.message)
        return types.ElicitResult(
            action="accept", content={"decision": "once"} if "Allow" in params.message else {"name": "Ada"}
        )

    async def on_progress(done, _total, _message):
        progress.append(done)

    async def drive():
        command = StdioServerParameters(
            command=cli.program, args=["serve", "--gateway"], env=cli.env, cwd=cli.workspace
        )
        async with (
            asyncio.timeout(DEADLINE),
            Client(command, mode=mode, elicitation_callback=answer) as client,
        ):
            assert client.protocol_version == version
            assert "mcp_sdk_add" in [each.name for each in (await client.list_tools()).tools]
            assert (await client.call_tool("mcp_sdk_add", {"a": 2, "b": 3})).structured_content == {
                "result": 5
            }
            assert "Ada" in str((await client.call_tool("mcp_ev_trigger-elicitation-request", {})).content)
            slow = "mcp_ev_trigger-long-running-operation"
            await client.call_tool(slow, {"duration": 0.4, "steps": 2}, progress_callback=on_progress)
            if mode == "auto":
                async with client.listen(tools_list_changed=True) as changes:
                    cli("disable", "sdk")
                    await anext(aiter(changes))
                assert "mcp_sdk_add" not in [each.name for each in (await client.list_tools()).tools]

    asyncio.run(drive())
    assert (len(asked), progress[0]) == (4, 1)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_python_sdk_reaches_servers_of_both_eras_through_the_proxy(cli, real_servers, mode):
    from mcp import Client, StdioServerParameters, types

    async def answer(_context, _params):
        return types.ElicitResult(action="accept", content={"name": "Ada"})

    async def sample(_context, _params):
        return types.CreateMessageResult(
            role="assistant", content=types.TextContent(text="sampled"), model="m"
        )

    async def roots(_context):
        return types.ListRootsResult(roots=[types.Root(uri="file:///my-root")])

    def connected(name):
        command = StdioServerParameters(
            command=cli.program, args=["proxy", name], env=cli.env, cwd=cli.workspace
        )
        return Client(
            command,
            mode=mode,
            elicitation_callback=answer,
            sampling_callback=sample,
            list_roots_callback=roots,
        )

    async def drive():
        async with asyncio.timeout(DEADLINE), connected("ev") as old, connected("sdk") as new:
            assert (old.protocol_version == "2026-07-28") == (mode == "auto")
            assert (await new.call_tool("add", {"a": 2, "b": 3})).structured_content == {"result": 5}
            assert "get-sum" in [each.name for each in (await old.list_tools()).tools]
            assert "Ada" in str(await old.call_tool("trigger-elicitation-request", {}))
            assert "sampled" in str(await old.call_tool("trigger-sampling-request", {"prompt": "hi"}))
            assert "my-root" in str(await old.call_tool("get-roots-list", {}))
            uri = (await old.list_resources()).resources[0].uri
            assert (await old.read_resource(str(uri))).contents
            assert (await old.get_prompt("simple-prompt")).messages

    asyncio.run(drive())


def test_both_sdks_use_one_shared_server_at_once(cli, real_servers):
    from mcp import Client, StdioServerParameters, types

    cli("set", "ev", "shared=true")

    async def answer(_context, _params):
        return types.ElicitResult(action="accept", content={"name": "Grace"})

    async def drive():
        command = StdioServerParameters(
            command=cli.program, args=["proxy", "ev"], env=cli.env, cwd=cli.workspace
        )
        driver = real.node_script("drive.cjs", "@modelcontextprotocol/sdk")
        async with asyncio.timeout(DEADLINE), Client(command, elicitation_callback=answer) as python:
            assert "Started" in str(await python.call_tool("toggle-simulated-logging", {}))
            typescript = asyncio.create_task(
                asyncio.to_thread(real.output_of, *driver, cli.program, env=cli.env, cwd=cli.workspace)
            )
            most_clients = 0
            while not typescript.done():
                assert "echo" in [each.name for each in (await python.list_tools()).tools]
                listed = (await asyncio.to_thread(cli, "list", "--json")).json["servers"]
                most_clients = max(most_clients, *(each["clients"] for each in listed))
            seen = json.loads(await typescript)
            assert "temperature" in seen["weather"]["structuredContent"]
            assert (len(seen["asked"]), most_clients) == (2, 2)
            assert "Grace" in str(await python.call_tool("trigger-elicitation-request", {}))
            assert "Stopped" in str(await python.call_tool("toggle-simulated-logging", {}))

    asyncio.run(drive())
