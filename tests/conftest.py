import pytest

pytest.register_assert_rewrite("harness")

from harness import Cli  # noqa: E402


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path.resolve())
