"""Whatever was written against a release keeps working. record.py says where the expectations come from."""

import subprocess
import sys
from importlib.metadata import entry_points

import pytest

from release import breaks, inventory, observe
from release.compare import broken, broken_parameters
from release.user import RELEASES
from support.harness import DEADLINE


def each_recorded(kind):
    """Runs a test for each record of this kind. `at` is how breaks.toml names the record."""
    cases = [pytest.param(*record, at, id=at) for at, record in inventory.records(RELEASES, kind).items()]
    return pytest.mark.parametrize(("release", "name", "recorded", "at"), cases)


def test_python_can_start_it_and_read_its_version(cli):
    def python(*args):
        return subprocess.check_output(
            [sys.executable, *args], env=cli.env, timeout=DEADLINE, encoding="utf-8"
        )

    version = python("-c", "import mcpctl; print(mcpctl.__version__)").strip()
    assert python("-m", "mcpctl", "--version").split() == ["mcpctl", version]
    assert python("-c", "from mcpctl.cli.main import main; main()", "--version").split() == [
        "mcpctl",
        version,
    ]
    assert {script.value for script in entry_points(group="console_scripts", name="mcpctl")} == {
        "mcpctl.cli.main:main"
    }


@each_recorded("flags")
def test_a_command_takes_its_flags(cli, release, name, recorded, at):
    breaks.check(at, observe.flag_differences(cli, name, recorded))


@each_recorded("choices")
def test_commands_clients_shells_and_rule_codes_keep_their_names(user, name, recorded, at):
    offered = observe.completions(user, name)
    breaks.check(at, [f"{choice} is gone" for choice in recorded if choice not in offered])


@each_recorded("scenarios")
def test_a_script_gets_the_same_exit_codes_and_json(user, name, recorded, at):
    differences = []
    for line, expected in recorded:
        differences += broken(expected, observe.command(user, line), f"{line}: ")
    breaks.check(at, differences)


@each_recorded("servers")
def test_an_own_server_keeps_its_tools_parameters_and_results(user, name, recorded, at):
    calls, expected = recorded
    seen = observe.server(user, name, calls)
    differences = broken(expected["exit"], seen["exit"], "exit")
    for tool, old in expected["tools"].items():
        if new := seen["tools"].get(tool):
            differences += broken_parameters(old["inputSchema"], new["inputSchema"], tool)
            differences += broken(old.get("outputSchema", {}), new.get("outputSchema", {}), tool)
        else:
            differences.append(f"{tool} is gone")
    for (tool, _), old, new in zip(calls, expected["results"], seen["results"], strict=True):
        differences += broken(old, new, f"{tool}: ")
    breaks.check(at, differences)
