"""Numbers in a call's arguments."""

from support.fakes import fake
from support.servers.fake import tool


def test_decimal_multiples_and_every_json_number_reach_the_server(cli):
    prices = {"type": "array", "items": {"type": "number", "multipleOf": 0.01}}
    cli.servers(s=fake(tools=[tool("t", inputSchema={"properties": {"prices": prices, "other": {}}})]))
    given = f'{{"prices": [19.99, 0.07, -4.35, 3, 1e400], "other": [1e-100, 1E+308, 1e005, {"9" * 400}]}}'
    assert cli("call", "s", "t", "--args", given).json == {
        "prices": [19.99, 0.07, -4.35, 3, 10**400],
        "other": [1e-100, 1e308, 1e5, 10**400 - 1],
    }
    assert "not a multiple of 0.01" in cli("call", "s", "t", "prices=19.991", code=2).err
    assert "4,300 digits" in cli("call", "s", "t", "--args", '{"other": 1e99999999999999999999}', code=2).err
