"""The headers in which a 2026-07-28 request repeats parts of its body."""

import json
from base64 import b64encode

from support.fakes import entries_of, fake, on
from support.servers.fake import MODERN, tool

MISMATCH = {"code": -32020, "message": "header mismatch"}


def header(name, kind="string"):
    return {"type": kind, "x-mcp-header": name}


def taking(name="echo", **properties):
    return tool(name, inputSchema={"type": "object", "properties": properties})


def wrapped(text):
    return f"=?base64?{b64encode(text.encode()).decode()}?="


def test_a_tool_with_an_invalid_annotation_is_left_out_only_where_headers_are_sent(cli, web):
    sound = [
        taking("nested", a={"type": "object", "properties": {"b": header("B")}}),
        taking("in-a-value", a={"type": "object", "default": {"x-mcp-header": "not one"}}),
        taking("as-a-name", **{"x-mcp-header": {"type": "string"}}),
    ]
    invalid = [
        taking("empty", a=header("")),
        taking("space", a=header("a b")),
        taking("line-break", a=header("a\n")),
        taking("not-text", a=header(None)),
        taking("number", a=header("A", "number")),
        taking("twice", a=header("A"), b=header("a")),
        taking("in-items", a={"type": "array", "items": header("A")}),
        taking("in-any-of", a={"anyOf": [header("A")]}),
        tool("at-the-root", inputSchema=header("A", "object")),
    ]
    tools = sound + invalid
    servers = {
        "new": web(protocol=MODERN, tools=tools),
        "old": web(tools=tools),
        "stdio": fake(protocol=MODERN, tools=tools),
    }
    cli.servers(**entries_of(servers))
    result = cli("tools", "--json").json
    assert [status["tools"] for status in result["servers"]] == [len(sound), len(tools), len(tools)]
    for definition, warning in zip(invalid, result["diagnostics"], strict=True):
        assert warning["message"].startswith(f'tool "{definition["name"]}" of server "new" is left out')
        assert "x-mcp-header" in warning["message"]


def test_arguments_are_repeated_in_headers_plainly_or_in_base64(cli, web):
    plain = {"plain": "us west", "empty": ""}
    encoded = {"accent": "é", "padded": " a", "break": "a\r\nX: 1", "lookalike": "=?base64?YQ==?="}
    properties = {name: header(name) for name in (*plain, *encoded, "absent", "null")}
    properties |= {"count": header("Count", "integer"), "flag": header("Flag", "boolean")}
    properties["outer"] = {"type": "object", "properties": {"inner": header("Inner")}}
    server = web(protocol=MODERN, tools=[taking("größe", **properties)])
    cli.servers(s={"url": server.url})
    arguments = plain | encoded | {"null": None, "count": 0, "flag": False, "outer": {"inner": "deep"}}
    assert cli("call", "s", "größe", "--no-check", "--args", json.dumps(arguments)).json == arguments
    (call,) = server.requests("tools/call")
    assert {
        name.lower(): value for name, value in call.headers.items() if name.lower().startswith("mcp-")
    } == {
        "mcp-protocol-version": MODERN,
        "mcp-method": "tools/call",
        "mcp-name": wrapped("größe"),
        "mcp-param-count": "0",
        "mcp-param-flag": "false",
        "mcp-param-inner": "deep",
        **{f"mcp-param-{name}": value for name, value in plain.items()},
        **{f"mcp-param-{name}": wrapped(value) for name, value in encoded.items()},
    }


def test_after_a_header_mismatch_the_tools_are_listed_and_the_call_is_sent_again_once(cli, web):
    def insist(handler, seen):
        refusal = {"jsonrpc": "2.0", "id": seen.message["id"], "error": MISMATCH}
        return seen.headers["Mcp-Param-Region"] != "eu" and handler.answer(400, refusal)

    lists = [{"tools": [taking(region={"type": "string"})]}, {"tools": [taking(region=header("Region"))]}]
    changed = web(on("tools/call", insist), protocol=MODERN, script={"tools/list": lists})
    stuck = web(on("tools/call", insist), protocol=MODERN)
    cli.servers(changed={"url": changed.url}, stuck={"url": stuck.url})
    assert cli("call", "changed", "echo", "region=eu").json == {"region": "eu"}
    assert "header mismatch" in cli("call", "stuck", "echo", code=1).err
    assert changed.steps == stuck.steps == ["server/discover", *["tools/list", "tools/call"] * 2]


def test_a_variables_name_with_a_dollar_sign_gets_its_right_spelling(cli, web):
    cli.servers(s={"url": web().url, "bearer_token_env_var": "$TOKEN"})
    assert cli.status("s", code=1)["error"]["hint"] == "write the variable's name alone: TOKEN"
