"""A bug in mcpctl is reported as that, and not as the server's failure."""

import json
import subprocess
import sys

import pytest

from support.fakes import fake
from support.harness import DEADLINE

WITH_A_BUG = """
from mcpctl.cli.main import main
from mcpctl.client import catalog

catalog.list_tools = lambda *_: 1 / 0
main()
"""


def run_with_a_bug(cli, *words):
    cli.servers(s=fake())
    options = {"env": cli.env, "cwd": cli.workspace, "timeout": DEADLINE, "encoding": "utf-8"}
    return subprocess.run([sys.executable, "-c", WITH_A_BUG, *words], capture_output=True, **options)


@pytest.mark.parametrize("words", [["connect", "s"], ["call", "s", "echo"]])
def test_a_bug_while_connecting_is_an_internal_error(cli, words):
    done = run_with_a_bug(cli, *words, "--json")
    document = json.loads(done.stdout)
    assert (document.get("error") or document["servers"][0]["error"])["code"] == "internal-error"
    assert (done.returncode, done.stderr) == (1, "")


def test_verbose_shows_the_traceback_of_a_bug(cli):
    assert "Traceback (most recent call last)" in run_with_a_bug(cli, "connect", "s", "-v").stderr


INTERRUPT_IN_A_CLASS = """
import functools

def interrupt(self, owner, name):
    if owner.__module__ == "mcpctl.config.model":
        raise KeyboardInterrupt
    self.attrname = name

functools.cached_property.__set_name__ = interrupt
"""


def test_ctrl_c_while_a_class_is_being_defined_is_no_bug(cli):
    folder = cli.write(cli.root / "hook" / "sitecustomize.py", INTERRUPT_IN_A_CLASS).parent
    assert cli("list", new_python=True, env={"PYTHONPATH": str(folder)}, code=130).text.strip() == ""
