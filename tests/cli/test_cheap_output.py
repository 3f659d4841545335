"""`--max-bytes`, and other programs' spellings of a tool."""

import base64
import json
import os
from pathlib import Path

import pytest

from support.fakes import fake
from support.servers.fake import tool

TEXT = '中"😀\x1b\n' * 200


def saying(text, **more):
    return {"tools/call": {"content": [{"type": "text", "text": text}], **more}}


def named_file(result):
    return Path(result.err.partition(" are in ")[2].splitlines()[0])


@pytest.mark.parametrize("size", [1, 3, 7, 500])
def test_text_is_cut_between_characters_and_kept_whole_in_a_private_file(cli, size):
    cli.servers(s=fake(results=saying(TEXT)))
    result = cli("call", "s", "echo", "--max-bytes", size)
    assert size - 4 <= len(result.out.encode()) <= size
    assert TEXT.startswith(result.out[:-1])
    assert named_file(result).read_bytes() == TEXT.encode()
    assert os.name == "nt" or named_file(result).stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("size", [20, 70, 600])
def test_cut_json_is_valid_and_says_so(cli, size):
    cli.servers(s=fake(results=saying(TEXT)))
    result = cli("call", "s", "echo", "--max-bytes", size, "--json")
    assert len(result.out.encode()) <= size
    assert result.json["truncated"] is True
    assert json.loads(named_file(result).read_bytes())["content"][0]["text"] == TEXT
    if size == 600:
        assert result.json["file"] == str(named_file(result))
        assert TEXT.startswith(result.json["text"] or "nothing")


def test_a_tools_error_is_cut_and_still_fails(cli):
    cli.servers(s=fake(results=saying(TEXT, isError=True)))
    result = cli("call", "s", "echo", "--max-bytes", 50, code=1)
    assert 0 < result.err.count("中") < 5
    assert named_file(result).read_bytes() == TEXT.encode()
    assert cli("call", "s", "echo", "--max-bytes", 50, "--json", code=1).json["isError"] is True


def test_a_binary_resource_is_cut_only_if_it_does_not_fit(cli):
    contents = [{"uri": "a:b", "blob": base64.b64encode(b"0123456789").decode()}]
    cli.servers(s=fake(capabilities={"resources": {}}, results={"resources/read": {"contents": contents}}))
    assert cli("read", "s", "a:b", "--max-bytes", 10).text == "0123456789"
    result = cli("read", "s", "a:b", "--max-bytes", 9)
    assert (result.out, named_file(result).read_bytes()) == ("012345678", b"0123456789")


def test_a_later_call_removes_an_old_file(cli):
    cli.servers(s=fake(results=saying(TEXT)))
    old, new = (named_file(cli("call", "s", "echo", "--max-bytes", 9)) for _ in range(2))
    os.utime(old, (0, 0))
    cli("call", "s", "echo")
    assert (old.exists(), new.exists()) == (False, True)


@pytest.mark.parametrize("name", ["s.echo", "mcp__s__echo"])
def test_another_spelling_is_called_completed_and_held_to_the_rules(cli, name):
    cli.servers(s=fake())
    assert cli("call", name, "text=hi").json == {"text": "hi"}
    assert cli("__complete", "call", f"={name[:-2]}").out == f"{name}\tDoes echo.\n"
    cli.write(cli.home / "permissions.toml", '[[rules]]\ntool = "mcp_s_echo"\naction = "deny"\n')
    assert cli("policy", name, "--json").json["decision"] == "deny"
    assert "refused" in cli("call", name, code=None).err


def test_a_spelling_is_refused_only_where_it_has_two_meanings(cli):
    cli.servers(a=fake(tools=[tool("b__c")]), a__b=fake(tools=[tool("c"), tool("d")]))
    for command in ("call", "policy"):
        assert cli(command, "mcp__a__b__c", "--json", code=1).json["error"]["code"] == "tool-collision"
        cli(command, "mcp__a__b__d")
    assert cli("__complete", "call", "=mcp__a").out == "mcp__a__b__d\tDoes d.\n"


def test_a_server_that_is_down_does_not_pass_its_call_to_another(cli):
    cli.servers(a={"command": "no-such-program"}, a__b=fake(tools=[tool("c")]))
    assert "more than one" in cli("call", "mcp__a__b__c", code=1).err


def write_rule(cli, pattern, action="deny"):
    cli.write(cli.home / "permissions.toml", f'[[rules]]\ntool = "{pattern}"\naction = "{action}"\n')


@pytest.mark.parametrize("pattern", ["s.a.b__c", "s.*", "S.a*", "mcp__s__a.b__c", "mcp__s__*", "mcp__s"])
def test_a_deny_rule_holds_in_another_spelling(cli, pattern):
    cli.servers(s=fake(tools=[tool("a.b__c")]), st=fake())
    write_rule(cli, pattern)
    assert f'refused by your deny rule "{pattern}"' in cli("call", "s", "a.b__c", code=1).err
    cli("call", "st", "echo")


def test_a_deny_rule_in_another_spelling_follows_a_rename_and_needs_the_proxy(cli):
    cli.servers(s=fake())
    write_rule(cli, "mcp__s__echo")
    cli("rename", "s", "t")
    assert "refused" in cli("call", "t", "echo", code=1).err
    write_rule(cli, "t.echo")
    assert "t" in cli("sync", "cursor", "--json").json["clients"][0]["proxied"]


def test_an_allow_rule_needs_the_full_name(cli):
    cli.servers(s=fake())
    write_rule(cli, "s.echo", "allow")
    assert cli("policy", "s.echo", "--json").json["decision"] == "ask"


@pytest.mark.parametrize("name", ["s.echo", "mcp__s__echo"])
def test_a_program_and_allow_take_another_spelling(cli, name):
    cli.servers(s=fake())
    program = f'await tools.call("{name}"); return "ran"'
    assert cli("run", "-", "--allow", name, stdin=program).out == "ran\n"
    assert "approval-needed" in cli("run", "-", "--allow", "s*", stdin=program, code=1).err
    write_rule(cli, "mcp_s_echo")
    assert "refused" in cli("run", "-", "--allow", name, stdin=program, code=1).err


@pytest.mark.parametrize("name", ["my_db.echo", "mcp__my_db__echo"])
def test_a_misspelt_server_in_another_spelling_gets_a_suggestion(cli, name):
    cli.servers(**{"my-db": fake()})
    assert 'did you mean the server "my-db"?' in cli("call", name, code=1).err


@pytest.mark.parametrize("size", [5, 5000])
def test_an_image_that_is_not_printed_is_kept_too(cli, size):
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(b"pixels").decode()}
    cli.servers(s=fake(results={"tools/call": {"content": [image, {"type": "text", "text": "A picture"}]}}))
    result = cli("call", "s", "echo", "--max-bytes", size)
    assert result.out == "A picture"[: size - 1] + "\n"
    assert Path(result.err.partition(" saved as ")[2].splitlines()[0]).read_bytes() == b"pixels"


def test_a_search_in_a_pipe_names_only_the_servers_that_failed(cli):
    cli.servers(first=fake(), second=fake(), broken={"command": "no-such-program"})
    said = cli("tools", "--search", "echo", "--brief", code=1).err
    assert [word in said for word in ("first", "broken", "--cached")] == [False, True, True]


def test_a_programs_uncaught_refusal_is_shown_as_call_shows_it(cli):
    cli.servers(s=fake({"disabled_tools": ["echo"]}))
    stopped = cli("run", "-", stdin='await tools.call("mcp_s_echo")', code=1).err
    refused = cli("call", "s", "echo", code=1).err
    assert stopped == f"{refused}error: the program stopped: a call failed [program-failed]\n"
