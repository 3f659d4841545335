import re
import subprocess
import sys

from support.fakes import events, fake
from support.harness import DEADLINE
from support.windows_words import WORDS


def paste_into_cmd(cli, line):
    options = {"env": cli.env, "cwd": cli.workspace, "timeout": DEADLINE}
    done = subprocess.run(line, shell=True, input=b"", capture_output=True, **options)
    assert not (cli.workspace / "marker.txt").exists()
    return done


def test_a_printed_command_line_can_be_pasted_into_cmd(cli, log):
    """tests/interop/test_shells.py pastes the same words into PowerShell."""
    options = cli.write(cli.root / "options.json", fake(log=log)["args"][1])
    cli.servers(s={"command": sys.executable, "args": [fake()["args"][0], str(options), *WORDS]})
    (server,) = cli("list", "--json").json["servers"]
    paste_into_cmd(cli, server["target"])
    assert events(log)[0]["argv"] == WORDS


def test_a_hint_can_be_pasted_into_cmd(cli):
    config = cli.write(cli.root / "R&D.json", '{"servers": {"s": {"command": "x", "enabled": false}}}')
    (hint,) = re.findall(r"`(mcpctl enable [^`]+)`", cli("connect", "s", "--config", config, code=1).text)
    assert paste_into_cmd(cli, hint).returncode == 0
    assert cli("list", "--json", "--config", config).json["servers"][0]["enabled"]
