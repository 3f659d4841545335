"""The deliberate breaks in breaks.toml, and the changelog that tells users of them."""

import re
import tomllib
from pathlib import Path

from release.user import numbers
from support.harness import ROOT

DECLARED = tomllib.loads(Path(__file__).with_name("breaks.toml").read_text(encoding="utf-8")).get("break", [])


def changelog():
    """Each version, newest first, with the titles of its upgrade steps."""
    text = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    steps = {}
    for section in text.split("\n## ")[1:]:
        listed = section.partition("\n### Upgrade steps\n")[2].partition("\n#")[0]
        steps[section.split()[0]] = re.findall(r"^- \*\*(.+?)\.?\*\*", listed, re.MULTILINE)
    return steps


def check(record, differences, declared=DECLARED):
    """The differences from this record must be exactly the declared ones."""
    allowed = tuple(start for each in declared if each["record"] == record for start in each["differences"])
    errors = [found for found in differences if not found.startswith(allowed)]
    errors += [
        f"declared, but not found: {start}"
        for start in allowed
        if not any(found.startswith(start) for found in differences)
    ]
    assert not errors, "\n".join([f"{record} no longer holds. If that is meant, see breaks.toml.", *errors])


def declaration_errors(declared, records, steps):
    errors = []
    for each in declared:
        record, step = each["record"], each["step"]
        if record not in records:
            errors.append(f"no test replays {record}")
            continue
        release = numbers(record.partition("/")[0])
        if not any(step in titles for version, titles in steps.items() if numbers(version) > release):
            errors.append(f'no later version has the upgrade step "{step}"')
        if not each["differences"] or not all(each["differences"]):
            errors.append(f"the break of {record} names no difference")
    return errors
