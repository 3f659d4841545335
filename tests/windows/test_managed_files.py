import shutil
from pathlib import Path

import pytest

from support.fakes import fake

ETC = Path("C:/etc")
DENY = '[[rules]]\ntool = "mcp_managed_echo"\naction = "deny"\n'


@pytest.fixture
def on_drive_d(scratch_machine):
    yield {"cwd": "D:\\", "env": {"SYSTEMDRIVE": "D:"}}
    shutil.rmtree(ETC)


def test_the_managed_files_bind_a_call_from_another_drive(cli, on_drive_d):
    # Other tests run meanwhile, so these files name a server and a file that only this test has.
    cli.write(ETC / "mcpctl" / "permissions.toml", DENY)
    cli.write(ETC / "deepseek" / "managed_config.toml", 'requirements_path = "~/drive-d.toml"')
    cli.write(cli.user_home / "drive-d.toml", 'allowed_approval_policies = ["on-request"]')
    cli.servers(managed=fake(), other=fake())

    assert "C:\\etc\\mcpctl\\permissions.toml" in cli("call", "managed", "echo", code=None, **on_drive_d).err
    assert "bad-mode" in cli("call", "other", "echo", "--mode", "full-access", code=1, **on_drive_d).err


@pytest.mark.parametrize("folder", [".codewhale", ".deepseek"])
def test_codewhales_requirements_are_read_from_the_profile(cli, folder):
    cli.servers(s=fake())
    cli.write(cli.user_home / folder / "requirements.toml", 'allowed_approval_policies = ["on-request"]')
    assert "bad-mode" in cli("call", "s", "echo", "--mode", "full-access", code=1).err
