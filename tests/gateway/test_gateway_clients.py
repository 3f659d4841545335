"""What clients of each revision get from servers that are newer than they are, or that bend the protocol."""

import json
import threading

import pytest
from jsonschema import Draft202012Validator

from support.fakes import fake
from support.servers.fake import MODERN, tool
from support.wire import Wire

VERSIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", MODERN]


class Client(Wire):
    def __init__(self, cli, version, *flags, mode="full-access"):
        super().__init__(cli.start("serve", "--gateway", "--mode", mode, *flags))
        self.version = version

    def __enter__(self):
        if self.version == MODERN:
            self.greeting = self.request("server/discover")
        else:
            info = {"name": "test", "version": "1"}
            self.greeting = self.request(
                "initialize", protocolVersion=self.version, capabilities={}, clientInfo=info
            )
            self.send(method="notifications/initialized")
        return self

    def begin(self, method, **params):
        if self.version == MODERN:
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": {},
            }
        return super().begin(method, **params)


def schema(**keywords):
    return {"type": "object", **keywords}


def text(value):
    return {"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}


def returning(result, **fields):
    return fake(protocol=MODERN, tools=[tool("t", **fields)], results={"tools/call": result})


# For each tool: the fields that the server sends, and those that are served.
ODD_TOOLS = {
    "array": ({"inputSchema": schema(properties=[], required=None)}, {"inputSchema": schema(properties={})}),
    "properties": (
        {"inputSchema": schema(properties={"a": True, "b": False, "c": None, "d": [], "e": "string"})},
        {
            "inputSchema": schema(
                properties={"a": {}, "b": {"not": {}}, "c": {}, "d": {}, "e": {"type": "string"}}
            )
        },
    ),
    "nested": (
        {
            "inputSchema": schema(
                properties={"a": {"title": None, "default": None, "required": True}}, required="b"
            )
        },
        {"inputSchema": schema(properties={"a": {"default": None}}, required=["b", "a"])},
    ),
    "fields": ({"annotations": [], "title": "Kept", "_meta": [], "icons": None}, {"title": "Kept"}),
    "hints": (
        {
            "annotations": {"readOnlyHint": True, "title": None, "openWorldHint": "maybe"},
            "icons": [{}, {"src": "a:b", "sizes": "any"}],
        },
        {"annotations": {"readOnlyHint": True}, "icons": [{"src": "a:b"}]},
    ),
    "output": (
        {
            "outputSchema": schema(
                properties={"a": {"pattern": "(?i)a"}, "b": {"$ref": "b.json"}, "c": {"enum": []}},
                required={},
            )
        },
        {"outputSchema": schema(properties={"a": {}, "b": {}, "c": {}})},
    ),
    "dialect": ({"outputSchema": schema() | {"$schema": "urn:mine"}}, {}),
    "choice": ({"outputSchema": schema(oneOf=[{"$ref": "a.json"}, {"$ref": "b.json"}])}, {}),
    "dangling": (
        {"outputSchema": schema(properties={"a": {"$ref": "#/none"}}), "title": "Kept"},
        {"title": "Kept"},
    ),
}
AUDIO = {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}
LINK = {"type": "resource_link", "uri": "file:///a", "name": "a", "description": "The log"}
UNKNOWN = {"type": "chart", "points": [1]}
NUMBERS = {"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}}


def odd_servers(*names):
    nulls = text("done") | {
        "annotations": {"priority": 7, "audience": ["user"], "lastModified": "now"},
        "_meta": None,
    }
    servers = {
        "odd": fake(tools=[tool(name, **sent) for name, (sent, _) in ODD_TOOLS.items()]),
        "nulls": returning(
            {"content": [nulls, None, "bare"], "isError": None, "structuredContent": None, "_meta": []}
        ),
        "blocks": returning({"content": [AUDIO, LINK, UNKNOWN, {"type": "image", "data": "?"}]}),
        "array": returning({"content": None, "structuredContent": [1]}, outputSchema=NUMBERS),
        "null": returning({"content": [], "structuredContent": None}, outputSchema={"type": "null"}),
        "either": returning({"content": [text({"a": 1})], "structuredContent": {"a": 1}}, outputSchema={}),
    }
    return {name: servers[name] for name in names or servers}


def has_structured_output(version):
    return version >= "2025-06-18"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_malformed_tool_definition_is_repaired_for_each_revision(cli, version):
    cli.servers(**odd_servers("odd"))
    with Client(cli, version) as client:
        tools = {each["name"]: each for each in client.request("tools/list")["tools"]}
    has_structure = has_structured_output(version)
    for name, (_, served) in ODD_TOOLS.items():
        expected = {key: value for key, value in served.items() if has_structure or key != "outputSchema"}
        assert tools[f"mcp_odd_{name}"] == tool(name, **expected) | {"name": f"mcp_odd_{name}"}
    assert "inputSchema.properties, inputSchema.required" in client.err


@pytest.mark.parametrize("version", VERSIONS)
def test_a_malformed_result_is_repaired_for_each_revision(cli, version):
    cli.servers(**odd_servers("nulls"))
    with Client(cli, version) as client:
        nulls = client.call("mcp_nulls_t")
    assert "content.annotations.priority" in client.err
    assert nulls["content"] == [text("done") | {"annotations": {"audience": ["user"]}}, text("bare")]
    assert not nulls.keys() & {"isError", "structuredContent"}


@pytest.mark.parametrize("version", VERSIONS)
def test_content_that_a_revision_lacks_arrives_in_a_form_that_it_has(cli, version):
    cli.servers(**odd_servers("blocks"))
    with Client(cli, version) as client:
        blocks = client.call("mcp_blocks_t")
    embedded = {
        "type": "resource",
        "resource": {"uri": "mcpctl://content", "mimeType": "audio/wav", "blob": "AAAA"},
    }
    audio = (
        [AUDIO] if version > "2024-11-05" else [text({"type": "audio", "mimeType": "audio/wav"}), embedded]
    )
    link = LINK if has_structured_output(version) else text(LINK)
    assert blocks["content"] == [*audio, link, text(UNKNOWN), text({"type": "image", "data": "?"})]


@pytest.mark.parametrize("version", VERSIONS)
def test_each_revision_gets_the_structured_content_that_it_can_carry(cli, version):
    cli.servers(**odd_servers("array", "null", "either"))
    with Client(cli, version) as client:
        tools = {each["name"]: each for each in client.request("tools/list")["tools"]}
        array, either = client.call("mcp_array_t"), client.call("mcp_either_t")
        assert client.call("mcp_null_t")["content"] == [text(None)]
    assert either["content"] == [text({"a": 1})]
    output = tools["mcp_array_t"].get("outputSchema")
    if version == MODERN:
        assert (array["structuredContent"], either["structuredContent"], output) == ([1], {"a": 1}, NUMBERS)
        return
    assert array["content"] == [text([1])]
    if has_structured_output(version):
        assert (array["structuredContent"], either["structuredContent"]) == (
            {"result": [1]},
            {"result": {"a": 1}},
        )
        assert [Draft202012Validator(output).is_valid({"result": [item]}) for item in (1, "x")] == [
            True,
            False,
        ]
    else:
        assert (array.get("structuredContent"), either.get("structuredContent"), output) == (None, None, None)


def test_a_tool_that_is_left_out_is_reported_once(cli):
    cli.servers(
        a=fake(tools=[tool("b_c"), tool("kept"), tool("bad", inputSchema={"type": "string"})]),
        a_b=fake(tools=[tool("c")]),
        get=fake(tools=[tool("prompt")]),
    )
    with Client(cli, "2025-11-25") as client:
        assert client.names("mcp_a") == client.names("mcp_a") == ["mcp_a_kept"]
    for report in ("mcp_a_b_c would name both", 'tool "bad" of server "a"', "mcp_get_prompt is a built-in"):
        assert client.err.count(report) == 1


def test_instructions_come_with_the_handshake_or_else_with_a_search(cli, web):
    def instructing(words, **options):
        greeting = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "instructions": words}

        def intercept(handler, seen):
            if seen.step == "initialize" and options["ready"].wait():
                return handler.answer(200, {"jsonrpc": "2.0", "id": seen.message["id"], "result": greeting})
            return False

        return {"url": web(intercept).url, "required": options["ready"].is_set()}

    now, later = threading.Event(), threading.Event()
    now.set()
    cli.servers(quick=instructing("Read first.", ready=now), slow=instructing("x" * 20_000, ready=later))
    with Client(cli, "2025-06-18", "--defer") as client:
        heading = '## Server "quick" (its tools are named mcp_quick_TOOL)'
        assert client.greeting["instructions"] == f"{heading}\n\nRead first."
        later.set()
        cut = "x" * 16_000 + "\n[cut at 16,000 characters]"
        assert client.call("tool_search", query="echo")["structuredContent"]["instructions"] == {"slow": cut}
        client.names()
    assert "slow: its instructions missed the handshake" in client.err
    later.clear()
    with Client(cli, MODERN) as client:
        assert "Read first." in client.greeting["instructions"]
        assert cut in client.greeting["instructions"]
        assert "instructions" not in client.call("tool_search", query="echo")["structuredContent"]


def test_a_modern_list_stays_the_same_and_found_tools_are_called_through_it(cli):
    cli.servers(s=fake(tools=[tool("echo"), tool("drop")]))
    with Client(
        cli, MODERN, "--defer", "--disable", "code_mode", "--allow", "mcp_s_echo", mode="ask"
    ) as client:
        assert client.names() == ["tool_search", "call_tool"]
        (found,) = client.call("tool_search", query="echo")["structuredContent"]["tools"]
        assert client.names() == ["tool_search", "call_tool"]
        assert client.text("call_tool", name=found["name"], arguments={"a": 1}) == '{"a": 1}'
        assert "mcp_s_drop needs approval" in client.text("call_tool", name="mcp_s_drop")
        assert "[unknown-tool]" in client.text("call_tool", name="call_tool")
        assert "[bad-arguments]" in client.text("call_tool", arguments=[])
