"""The examples that use the git server or bash, with the real ones."""

import pytest

from docs.test_docs import BASH_ONLY, EXAMPLES, run_example
from support import real
from support.harness import posix_only
from support.oauth import Guard, provider_at


@posix_only
@pytest.mark.parametrize(
    "name", [n for n, script in EXAMPLES.items() if "git" in script or BASH_ONLY.search(script)]
)
def test_a_shell_example_succeeds(cli, web, registry, name):
    shell, git_server = [real.system_program("bash"), "-o", "pipefail"], real.git_server()
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], [*identity, "commit", "--allow-empty", "--message", "First"]):
        real.output_of("git", *step, cwd=cli.workspace, env=cli.env)
    with provider_at() as provider:
        run_example(cli, web, Guard(provider), registry, EXAMPLES[name], shell, git_server)
