"""Reading a file with a size limit."""

import tracemalloc

import pytest

from mcpctl.base import files
from mcpctl.errors import Code, McpctlError


def test_a_small_file_takes_little_memory_whatever_the_limit(tmp_path):
    (file := tmp_path / "mcp.json").write_bytes(b"{}")
    tracemalloc.start()
    try:
        assert files.read_bytes(file) == b"{}"
        assert tracemalloc.get_traced_memory()[1] < 1024 * 1024
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("limit", [0, 1, 65_535, 65_536, 65_537, 131_072])
def test_a_file_is_read_whole_up_to_the_limit_and_refused_past_it(tmp_path, limit):
    (file := tmp_path / "mcp.json").write_bytes(b"x" * limit)
    assert files.read_bytes(file, limit) == b"x" * limit
    file.write_bytes(b"x" * (limit + 1))
    with pytest.raises(McpctlError) as refusal:
        files.read_bytes(file, limit)
    assert refusal.value.code is Code.TOO_LARGE
