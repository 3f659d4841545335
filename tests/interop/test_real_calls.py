"""Calls, resources and prompts on servers that other people wrote."""

from contextlib import nullcontext

import pytest

from support import real


@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
def test_server_everything(cli, transport):
    with nullcontext() if transport == "stdio" else real.everything_at(transport) as url:
        cli("add", "ev", "--", *([url] if url else real.everything()))
        assert cli("call", "mcp_ev_get-sum", "a=2", "b=0.5").out == "The sum of 2 and 0.5 is 2.5.\n"
        assert "temperature" in cli("call", "ev", "get-structured-content", "location=Chicago").json
        cli("call", "ev", "get-tiny-image", "--output", "logo.png")
        assert (cli.workspace / "logo.png").read_bytes().startswith(b"\x89PNG")
        slow = cli("call", "ev", "trigger-long-running-operation", "duration=0.2", "steps=2", "--verbose")
        assert "progress 1 of 2" in slow.err
        assert "declined" in cli("call", "ev", "trigger-elicitation-request").out
        listed = cli("resources", "--json").json
        assert listed["resourceTemplates"]
        assert cli("read", "ev", listed["resources"][0]["uri"]).out.startswith("# ")
        assert "Oslo" in cli("prompt", "ev", "args-prompt", "city=Oslo").out


def test_git_and_filesystem(cli):
    cli("add", "git", "--", *real.git_server())
    cli("add", "fs", "--", *real.node_peer("mcp-server-filesystem"), cli.workspace)
    real.output_of("git", "init", cwd=cli.workspace, env=cli.env)
    file = cli.workspace / "007.txt"
    cli("call", "fs", "write_file", f"path={file}", "content=1.10")
    assert file.read_text("utf-8") == "1.10"
    assert cli("call", "fs", "read_text_file", f"path={file}").out == "1.10\n"
    assert "007.txt" in cli("call", "mcp_git_git_status", "repo_path=.").out
    assert "Access denied" in cli("call", "fs", "read_text_file", f"path={cli.config}", code=1).err
