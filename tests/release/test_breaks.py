"""A break passes only if it is declared, and users are told what to do."""

import pytest

from release import breaks, inventory, observe
from release.user import RELEASES

RECORD = "0.2.0/flags/sync"
BREAK = {"step": "Sync again", "record": RECORD, "differences": ["--force is"]}


def test_each_declared_break_has_a_record_and_an_upgrade_step():
    kinds = ("flags", "choices", "scenarios", "servers")
    records = [name for kind in kinds for name in inventory.records(RELEASES, kind)]
    assert breaks.declaration_errors(breaks.DECLARED, records, breaks.changelog()) == []


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"step": "Unwritten"}, 'no later version has the upgrade step "Unwritten"'),
        ({"step": "Too early"}, 'no later version has the upgrade step "Too early"'),
        ({"record": "0.2.0/flags/typo"}, "no test replays 0.2.0/flags/typo"),
        ({"differences": [""]}, f"the break of {RECORD} names no difference"),
    ],
)
def test_a_faulty_declaration_is_refused(change, error):
    steps = {"0.3.0": ["Sync again"], "0.2.0": ["Too early"]}
    assert breaks.declaration_errors([BREAK, BREAK | change], [RECORD], steps) == [error]


@pytest.mark.parametrize(
    ("record", "differences", "error"),
    [
        (RECORD, ["--force is refused", "--check is refused"], "--check is refused"),
        ("0.2.0/flags/add", ["--force is refused"], "--force is refused"),
        (RECORD, [], "declared, but not found: --force is"),
    ],
)
def test_a_declaration_covers_its_own_differences_and_no_more(record, differences, error):
    with pytest.raises(AssertionError) as failure:
        breaks.check(record, differences, [BREAK])
    assert [line.strip() for line in str(failure.value).splitlines()[1:2]] == [error]


def test_a_dropped_flag_and_a_changed_one_are_differences(cli):
    recorded = {"--force": "switch", "--dropped": "switch", "--config": "switch"}
    found = observe.flag_differences(cli, "init", recorded)
    assert {"--dropped is refused", "--config was 'switch', and is 'value'"} <= set(found)
    assert [difference for difference in found if difference.startswith("--force")] == []
