"""Logins and secrets with a real Secret Service: gnome-keyring, on a session bus of its own."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress

import psutil
import pytest

from support import real
from support.fakes import events, fake
from support.harness import DEADLINE, wait_until
from support.oauth import Guard, log_in
from support.wire import Wire

SECRETS = "org.freedesktop.secrets"
# Prints the bus and the daemon's process id, then lives until its stdin closes.
SESSION = """
printf password | gnome-keyring-daemon --foreground --unlock --components=secrets >/dev/null 2>&1 &
echo "$DBUS_SESSION_BUS_ADDRESS $!"
read -r _
kill -KILL $!
"""


class Keyring:
    def __init__(self, home, runtime):
        real.system_program("gnome-keyring-daemon", "gnome-keyring")
        real.system_program("dbus-run-session", "dbus")
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "XDG_RUNTIME_DIR": runtime}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._session = subprocess.Popen(
            ["dbus-run-session", "--", "sh", "-c", SESSION], env=env, text=True, **pipes
        )
        address, pid = self._session.stdout.readline().split()
        self.pid = int(pid)
        self._bus = {"DBUS_SESSION_BUS_ADDRESS": address}
        self.env = self._bus | {"PYTHON_KEYRING_BACKEND": None}

    def __enter__(self):
        question = ("org.freedesktop.DBus", "/", "org.freedesktop.DBus.NameHasOwner", f"string:{SECRETS}")
        wait_until(lambda: "true" in self._send(*question), "the Secret Service")
        return self

    def __exit__(self, *exception):
        self._session.communicate(timeout=DEADLINE)

    def _send(self, destination, *call):
        command = ["dbus-send", "--session", "--print-reply", f"--dest={destination}", *call]
        return subprocess.run(
            command, env=os.environ | self._bus, capture_output=True, text=True, check=True
        ).stdout

    def owner(self):
        """The process id of the daemon that now serves this bus."""
        question = ("/", "org.freedesktop.DBus.GetConnectionUnixProcessID", f"string:{SECRETS}")
        with suppress(subprocess.CalledProcessError):
            return int(self._send("org.freedesktop.DBus", *question).split()[-1])
        return None

    def lock(self):
        collection = "array:objpath:/org/freedesktop/secrets/collection/login"
        self._send(SECRETS, "/org/freedesktop/secrets", "org.freedesktop.Secret.Service.Lock", collection)


@pytest.fixture
def runtime():
    # Short, because a socket's path is limited to about a hundred bytes.
    with tempfile.TemporaryDirectory() as folder:
        yield folder


def test_a_login_is_encrypted_and_outlasts_a_hanging_locked_or_absent_keyring(cli, web, provider, runtime):
    cli.servers(docs={"url": web(Guard(provider)).url})
    logins = cli.home / "mcpctl" / "logins"

    def failure(*command, keyring, **env):
        result = cli(*command, "docs", "--json", env=keyring and keyring.env | env, code=1).json
        return result["error"]["code"]

    with Keyring(cli.user_home, runtime) as keyring:
        assert "No OS keyring" not in log_in(cli, "docs", env=keyring.env).result.err
        token = cli("token", "docs", env=keyring.env).out.strip()
        before = {path: path.read_bytes() for path in logins.glob("*/*")}
        assert len(before) == 3
        assert token.encode() not in b"".join(before.values())

        os.kill(keyring.pid, signal.SIGSTOP)
        assert failure("token", keyring=keyring, MCPCTL_KEYRING_TIMEOUT="2") == "keyring-timeout"
        assert cli("list", "--json", env=keyring.env).json["servers"][0]["auth"] == "oauth"
        os.kill(keyring.pid, signal.SIGCONT)
        keyring.lock()
        assert failure("token", keyring=keyring) == failure("login", keyring=keyring) == "keyring-locked"
    assert failure("token", keyring=None) == "keyring-unavailable"
    assert {path: path.read_bytes() for path in before} == before

    with Keyring(cli.user_home, runtime) as unlocked:
        assert cli("token", "docs", env=unlocked.env).out.strip() == token
    (cli.root / "other").mkdir()
    with Keyring(cli.root / "other", runtime) as emptied:
        assert failure("token", keyring=emptied) == "auth-required"
        log_in(cli, "docs", env=emptied.env)
        assert cli.status("docs", env=emptied.env)["state"] == "connected"


def test_a_secret_is_encrypted_and_known_by_name_while_the_keyring_is_locked(cli, log, runtime):
    secret = "Zx81kQp0vLm3Tt7YbN42"
    cli.servers(s=fake({"env": {"API_KEY": secret}}, log=log))
    with Keyring(cli.user_home, runtime) as keyring:
        assert "No OS keyring" not in cli("secret", "adopt", env=keyring.env).err
        assert not [
            path for path in cli.home.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()
        ]
        with Wire(cli.start("proxy", "s", env=keyring.env)) as client:
            assert client.names() == ["echo"]
            assert secret not in str(psutil.Process(client.process.pid).cmdline())
        assert events(log)[0]["env"]["API_KEY"] == secret

        keyring.lock()
        assert cli.status("s", env=keyring.env, code=1)["error"]["code"] == "keyring-locked"
        cli("secret", "set", "OTHER", stdin="x", env=keyring.env, code=1)
        assert cli("secret", "list", env=keyring.env).out.split() == ["API_KEY", "value", "s"]
        cli("validate", "--offline", "--strict", env=keyring.env)


def test_the_hint_of_a_locked_keyring_unlocks_it(cli, runtime):
    with Keyring(cli.user_home, runtime) as keyring:
        cli("secret", "set", "KEY", stdin="Zx81kQp0vLm3Tt7YbN42", env=keyring.env)
        keyring.lock()
        hint = cli("secret", "set", "B", "--json", stdin="x", env=keyring.env, code=1).json["error"]["hint"]
        env = {"PATH": os.environ["PATH"], "HOME": str(cli.user_home), "XDG_RUNTIME_DIR": runtime}
        env["DBUS_SESSION_BUS_ADDRESS"] = keyring.env["DBUS_SESSION_BUS_ADDRESS"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        try:
            command = ["sh", "-c", hint.split("`")[1]]
            subprocess.run(command, input=b"password\n", env=env, timeout=DEADLINE, check=True, **quiet)
            wait_until(lambda: keyring.owner() not in (None, keyring.pid), "the new daemon")
            cli("secret", "set", "B", stdin="x", env=keyring.env)
        finally:
            if pid := keyring.owner():
                os.kill(pid, signal.SIGKILL)


def test_the_keyring_is_found_without_the_address_of_its_bus(cli, runtime):
    cli.servers(s=fake({"env": {"KEY": "${KEY}"}}))
    with Keyring(cli.user_home, runtime) as keyring:
        cli("secret", "set", "KEY", stdin="Zx81kQp0vLm3Tt7YbN42", env=keyring.env)
        socket = keyring.env["DBUS_SESSION_BUS_ADDRESS"].removeprefix("unix:path=").partition(",")[0]
        os.symlink(socket, os.path.join(runtime, "bus"))
        env = {"PYTHON_KEYRING_BACKEND": None, "XDG_RUNTIME_DIR": runtime, "PATH": "/usr/bin:/bin"}
        with Wire(cli.start("proxy", "--user", "s", env=env, cwd="/")) as wire:
            assert wire.names()
