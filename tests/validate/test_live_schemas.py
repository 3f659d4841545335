"""A schema is judged by the dialect that it names, or not at all."""

from support.fakes import fake
from support.servers.fake import tool


def written_in(dialect):
    # A list of "items" is valid in draft 7, and invalid in 2020-12.
    properties = {"pair": {"type": "array", "items": [{"type": "integer"}]}}
    return {"$schema": dialect, "type": "object", "properties": properties, "required": ["pair"]}


def test_an_unknown_dialect_is_left_to_the_server_and_reported(cli):
    strict = {"$schema": "urn:mine", "type": "object", "properties": {"n": {"maximum": 1}}, "required": ["m"]}
    tools = [
        tool("mine", inputSchema=strict, outputSchema=written_in("urn:mine")),
        tool("seven", inputSchema=written_in("https://json-schema.org/draft-07/schema")),
    ]
    cli.servers(s=fake(tools=tools))
    assert cli("call", "s", "mine", "n=2").out.strip() == '{"n": 2}'
    assert "pair.0" in cli("call", "s", "seven", 'pair=["x"]', code=2).err
    found = cli("validate", "--all", "--json").json["diagnostics"]
    assert [each["code"] for each in found] == ["unknown-dialect"] * 2
    assert '"urn:mine"' in found[0]["message"]


def test_what_the_gateway_mends_or_hides_is_a_warning(cli):
    cli.servers(get=fake(tools=[tool("prompt", annotations={"readOnlyHint": "yes"})]))
    hint, name = cli("validate", "--all", "--json").json["diagnostics"]
    assert (hint["code"], name["code"]) == ("protocol-deviation", "tool-name")
    assert "annotations.readOnlyHint" in hint["message"]
