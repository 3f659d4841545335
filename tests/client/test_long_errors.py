from support.fakes import fake


def test_a_refusal_is_short_and_max_bytes_leaves_it_whole(cli):
    cli.servers(s=fake(refuse={"tools/call": "no " * 5000}))
    whole = cli("call", "s", "echo", "--json", code=1).out
    assert cli("call", "s", "echo", "--json", "--max-bytes", 100, code=1).out == whole
    assert len(whole) < 1000
