"""Whatever was written against a release keeps working. record.py says where the expectations come from."""

import json
import subprocess
import sys
from importlib.metadata import entry_points

import pytest

from release import observe
from release.compare import broken, broken_parameters, flags_in
from release.user import RELEASES
from support.harness import DEADLINE


def each_recorded(name):
    """Runs a test for each entry of each release's NAME.json."""
    cases = [
        pytest.param(release, key, value, id=f"{release.name}-{key or 'mcpctl'}")
        for release in RELEASES
        for key, value in json.loads((release / f"{name}.json").read_bytes()).items()
    ]
    return pytest.mark.parametrize(("release", "name", "recorded"), cases)


def test_the_first_release_is_recorded():
    assert "0.1.0" in [release.name for release in RELEASES]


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
def test_a_command_takes_its_flags(cli, release, name, recorded):
    words = []
    for flag, kind in recorded.items():
        if kind != "switch":
            words += [flag, "1" if kind == "value" else kind[0]]
        elif flag != "--version":
            words.append(flag)
    # The parser refuses an unknown flag before it shows the help, so a flag may be hidden, but not dropped.
    listed = flags_in(cli(*name.split(), *words).out)
    assert "--help" in listed
    for flag in recorded.keys() & listed.keys():
        takes_anything_now = isinstance(recorded[flag], list) and listed[flag] == "value"
        assert takes_anything_now or broken(recorded[flag], listed[flag], flag) == []


@each_recorded("choices")
def test_commands_clients_shells_and_rule_codes_keep_their_names(user, name, recorded):
    assert set(recorded) - set(observe.completions(user, name)) == set()


@each_recorded("scenarios")
def test_a_script_gets_the_same_exit_codes_and_json(user, name, recorded):
    for line, expected in recorded:
        if line == "lock locked/mcp.json --json":
            # Locking again brings the release's file to the present format, once.
            assert user.run(line).json["files"][0]["changed"]
        seen = observe.command(user, line)
        assert broken(expected, seen) == [], f"mcpctl {line}\n{seen}"


@each_recorded("servers")
def test_an_own_server_keeps_its_tools_parameters_and_results(user, name, recorded):
    calls, expected = recorded
    seen = observe.server(user, name, calls)
    assert expected["tools"].keys() - seen["tools"].keys() == set()
    for tool, old in expected["tools"].items():
        new = seen["tools"][tool]
        assert broken_parameters(old["inputSchema"], new["inputSchema"], tool) == []
        assert broken(old.get("outputSchema", {}), new.get("outputSchema", {}), tool) == []
    for call, old, new in zip(calls, expected["results"], seen["results"], strict=True):
        assert broken(old, new) == [], call
    assert seen["exit"] == expected["exit"]
