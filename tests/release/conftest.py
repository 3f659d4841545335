import pytest

pytest.register_assert_rewrite("release.breaks")

from release.user import RELEASES, new_user  # noqa: E402


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def user(release, tmp_path, fork_server):
    """A user who has just upgraded, and still has the files that the release wrote."""
    with new_user(tmp_path, fork_server=fork_server) as upgraded:
        upgraded.restore(release / "files")
        yield upgraded
