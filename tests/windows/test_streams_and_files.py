import os
import subprocess
from contextlib import suppress

from support.fakes import fake
from support.harness import DEADLINE, wait_until


def test_line_ends_in_a_result_reach_a_pipe_unchanged(cli):
    cli.servers(s=fake(results={"tools/call": {"content": [{"type": "text", "text": "a\r\nb\nc\n"}]}}))
    assert cli("call", "s", "echo").out == "a\r\nb\nc\n"


def test_a_closed_pipe_is_no_failure(cli):
    cli.servers(s=fake())
    reader, writer = os.pipe()
    os.close(reader)
    with cli.start("list", stdout=writer) as process:
        os.close(writer)
        assert process.communicate(timeout=DEADLINE)[1] == b""
    assert process.returncode == 0


def test_nul_is_no_terminal(cli):
    with cli.start("import", "-", stdin=subprocess.DEVNULL) as process:
        said = process.communicate(timeout=DEADLINE)[1].decode()
    assert "[no-servers]" in said
    assert "Ctrl-Z" not in said


def test_an_edit_waits_for_a_program_that_has_the_file_open_and_then_names_that_cause(cli):
    cli.servers(s=fake())
    with cli.config.open("rb") as held:
        assert "close any program that has it open" in cli("disable", "s", code=1).err
        with cli.start("disable", "s") as process:
            wait_until(lambda: has_new_text_ready(cli), "the edit to be ready")
            held.close()
            process.communicate(timeout=DEADLINE)
    assert process.returncode == 0
    assert cli("list", "--json").json["servers"][0]["enabled"] is False


def has_new_text_ready(cli):
    with suppress(OSError):
        return any(draft.stat().st_size for draft in cli.home.glob(".mcp.json.*.mcpctl"))
    return False


def accounts_with_access(path):
    import win32security

    descriptor = win32security.GetFileSecurity(str(path), win32security.DACL_SECURITY_INFORMATION)
    acl = descriptor.GetSecurityDescriptorDacl()
    return {win32security.ConvertSidToStringSid(acl.GetAce(n)[2]) for n in range(acl.GetAceCount())}


def test_state_is_for_its_user_alone_and_an_edited_file_keeps_its_acl(cli):
    everyone = "S-1-1-0"
    cli.servers(s=fake())
    before = accounts_with_access(cli.config)
    cli("tools")
    cli("disable", "s")
    assert accounts_with_access(cli.config) == before
    state = cli.home / "mcpctl"
    private = [state, *state.glob("cache/*"), *state.glob("backups/*")]
    assert len(private) == 3
    for path in private:
        assert len(accounts := accounts_with_access(path)) <= 2, path
        assert everyone not in accounts, path
