"""These tests need Windows. `make test-windows` runs them under Wine, with the others in selection.txt."""

import os

import pytest

collect_ignore_glob = [] if os.name == "nt" else ["test_*.py"]


@pytest.fixture
def scratch_machine():
    """For a test that writes outside its scratch home, which it must not do on somebody's own Windows."""
    if not os.environ.get("MCPCTL_TEST_SCRATCH_MACHINE"):
        pytest.skip("changes the machine, so it runs only in the scratch prefix of `make test-windows`")


@pytest.fixture
def scratch_credential_store(scratch_machine):
    from keyring.backends.Windows import WinVaultKeyring

    return WinVaultKeyring()
