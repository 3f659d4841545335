"""Everything that was released has a record, and each of these checks can fail."""

import re
import shutil

import pytest

import mcpctl
from release import breaks, inventory
from release.user import RELEASES


@pytest.fixture
def copies(tmp_path):
    return [shutil.copytree(release, tmp_path / release.name) for release in RELEASES]


def edit(releases, pattern, old, new):
    for path in [path for release in releases for path in release.rglob(pattern)]:
        path.write_text(re.sub(old, new, path.read_text(encoding="utf-8")), encoding="utf-8")


def test_each_released_command_flag_json_key_and_format_has_a_record():
    assert inventory.unrecorded(RELEASES) == []


def test_each_version_before_this_one_is_recorded():
    recorded = [release.name for release in RELEASES]
    assert recorded[0] == "0.1.0"
    assert inventory.version_errors(mcpctl.__version__, list(breaks.changelog()), recorded) == []


@pytest.mark.parametrize(
    ("file", "old", "new", "missing"),
    [
        ("scenarios.json", '"secret run ', '"secret list ', "the command secret run"),
        ("servers.json", '"proxy ', '"serve ', "the command proxy"),
        ("flags.json", '"--forget"', '"--other"', "the flag --forget of sync"),
        ("flags.json", '"--trace"', '"--other"', "the flag --trace of mcpctl"),
        ("scenarios.json", '"missing_secrets"', '"other"', "the key missing_secrets of install"),
        ("scenarios.json", '"can_refresh"', '"other"', "the key can_refresh of login"),
        ("scenarios.json", '"detail"', '"other"', "the key detail of DIAGNOSTIC"),
        ("mcp.lock.json", r'"version": \d+', '"version": 0', "a file mcp.lock.json"),
    ],
)
def test_a_gap_in_the_recordings_is_named(copies, file, old, new, missing):
    edit(copies, file, old, new)
    assert inventory.unrecorded(copies) == [missing]


@pytest.mark.parametrize("pattern", ["secrets.json", "backups/*.bak"])
def test_a_format_without_a_file_is_named(copies, pattern):
    for path in list(copies[-1].rglob(pattern)):
        path.unlink()
    assert inventory.unrecorded(copies) == [f"a file {pattern}"]


@pytest.mark.parametrize(
    ("version", "in_changelog", "error"),
    [
        ("0.2.1", ["0.2.1", "0.2.0", "0.1.5"], "0.1.5 is released, but not recorded"),
        ("0.4.0", ["0.4.0", "0.3.0", "0.2.0"], "0.3.0 is released, but not recorded"),
        ("0.4.0", ["0.4.0", "0.2.0"], "0.4.0 does not directly follow 0.2.0, the newest recording"),
        ("0.2.0", ["0.2.0"], "0.2.0 does not directly follow 0.2.0, the newest recording"),
        ("0.3.0", ["0.2.0"], "the changelog does not begin with 0.3.0"),
    ],
)
def test_a_version_out_of_step_with_the_recordings_is_named(version, in_changelog, error):
    assert error in inventory.version_errors(version, in_changelog, ["0.1.0", "0.2.0"])
