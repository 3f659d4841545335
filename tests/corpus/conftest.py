"""Checks over other people's data, which stays outside the project: `make corpus DIR=FOLDER`."""

import json
import os
from pathlib import Path

import pytest


def samples_folder():
    folder = Path(os.environ.get("CORPUS", ""), "samples").resolve()
    if not (folder / "index.json").is_file():
        raise pytest.UsageError(f"there is no {folder / 'index.json'}; run `make corpus DIR=FOLDER`")
    return folder


def pytest_generate_tests(metafunc):
    """A test that takes `sample` runs for each entry of index.json."""
    if "sample" in metafunc.fixturenames:
        index = json.loads((samples_folder() / "index.json").read_bytes())
        assert index, "index.json lists nothing"
        metafunc.parametrize("sample", index, ids=lambda sample: sample["file"])


@pytest.fixture
def samples():
    return samples_folder()
