"""The login tests of `make test` again, against oidc-provider (see conftest.py) and with Chromium."""

import pytest

from client.test_login import *  # noqa: F403
from client.test_provider import *  # noqa: F403
from stress.test_faults import (  # noqa: F401
    test_a_kill_at_any_moment_of_a_refresh_leaves_the_login_whole,
    test_a_read_only_home_spends_no_refresh_token_that_it_could_not_replace,
    test_a_refresh_that_a_kill_holds_up_says_so,
    test_an_interrupt_at_any_moment_of_a_refresh_loses_no_single_use_token,
)
from support import real


@pytest.fixture
def browser():
    return [*real.node_script("browse.cjs", "playwright-core"), real.system_program("chromium")]
