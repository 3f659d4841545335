"""After an edit, a server's new process starts only when the old one has saved and ended."""

import json
import sys

import pytest

from support.harness import DEADLINE, SERVERS, wait_until
from support.wire import GATEWAY, Wire

PROXY = ("proxy", "s")
FRONTS = pytest.mark.parametrize(("command", "tool"), [(PROXY, "note"), (GATEWAY, "mcp_s_note")])
EDIT = {"env": {"EDITED": "1"}}


def declare(cli, **settings):
    args = [str(SERVERS / "notebook.py"), str(cli.root)]
    cli.servers(s={"command": sys.executable, "args": args, "required": True, **settings})


def hold(cli, client, tool):
    reply = client.begin("tools/call", name=tool, arguments={"text": "old", "wait": True})
    wait_until((cli.root / "called").exists, "the call to arrive")
    return reply


def text_of(reply):
    return reply.result(DEADLINE)["result"]["content"][0]["text"]


@FRONTS
@pytest.mark.parametrize("was_shared", [False, True])
@pytest.mark.parametrize("is_shared", [False, True])
def test_the_new_process_finds_what_the_old_one_saved(cli, command, tool, was_shared, is_shared):
    declare(cli, shared=was_shared)
    with Wire(cli.start(*command)) as client:
        client.call(tool, text="old")
        declare(cli, shared=is_shared, **EDIT)
        assert client.text(tool, text="new") == "old new"


def test_a_shared_server_waits_for_a_client_that_has_yet_to_notice_the_edit(cli):
    declare(cli, shared=True)
    with Wire(cli.start(*PROXY)) as client, Wire(cli.start(*PROXY)) as other:
        other.call("note", text="old")
        declare(cli, shared=True, **EDIT)
        assert client.text("note", text="new") == "old new"


@FRONTS
def test_a_call_in_flight_finishes_before_the_restart(cli, command, tool):
    declare(cli)
    with Wire(cli.start(*command)) as client:
        old = hold(cli, client, tool)
        declare(cli, **EDIT)
        new = client.begin("tools/call", name=tool, arguments={"text": "new"})
        client.request("tools/call")  # refused without the server, so the call before it has been read
        (cli.root / "go").touch()
        assert (text_of(old), text_of(new)) == ("old", "old new")


@FRONTS
def test_a_request_does_not_wait_for_ever_for_the_old_process(cli, command, tool):
    declare(cli)
    with Wire(cli.start(*command)) as client:
        old = hold(cli, client, tool)
        declare(cli, connect_timeout=1, **EDIT)
        refusal = client.call(tool, text="new")
        (cli.root / "go").touch()
        assert "once its open calls have ended" in json.dumps(refusal)
        assert text_of(old) == "old"


def test_a_list_of_tools_starts_no_process_beside_the_old_one(cli):
    declare(cli)
    with Wire(cli.start(*GATEWAY)) as client:
        hold(cli, client, "mcp_s_note")
        declare(cli, connect_timeout=1, **EDIT)
        client.names()
        (cli.root / "go").touch()
    assert "once its open calls have ended" in client.err


def test_another_clients_open_call_holds_back_a_shared_servers_restart(cli):
    declare(cli, shared=True)
    with Wire(cli.start(*PROXY)) as client, Wire(cli.start(*PROXY)) as other:
        old = hold(cli, other, "note")
        declare(cli, shared=True, connect_timeout=1, **EDIT)
        refusal = client.call("note", text="new")
        (cli.root / "go").touch()
        assert "once its open calls have ended" in json.dumps(refusal)
        assert text_of(old) == "old"


def test_a_ping_is_answered_while_the_restart_waits(cli):
    declare(cli)
    with Wire(cli.start(*PROXY)) as client:
        hold(cli, client, "note")
        declare(cli, connect_timeout=1, **EDIT)
        reply = client.begin("ping").result(DEADLINE)
        (cli.root / "go").touch()
        assert reply["result"] == {}


def test_a_renamed_server_finds_what_it_saved_under_its_old_name(cli):
    declare(cli)
    with Wire(cli.start(*GATEWAY)) as client:
        client.call("mcp_s_note", text="old")
        cli("rename", "s", "t")
        assert client.text("mcp_t_note", text="new") == "old new"
