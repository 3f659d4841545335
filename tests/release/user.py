"""A user's scratch home, and moving the files in it to and from a recording."""

import hashlib
import json
import re
import shlex
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from release.hosts import CLIENT_SECRET, ISSUER, WINDOW_TOKENS, Hosts
from support.harness import DEADLINE, MCPCTL, SERVERS, Cli, Result, wait_until

HERE = Path(__file__).parent
RECORDED = HERE / "recorded"
FAKE_SERVER = str(SERVERS / "fake.py")
RELEASES = sorted(path.parent for path in RECORDED.glob("*/flags.json"))
CACHED = ("local", "plain", "pinned", "pinned-2")


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def in_quotes(text):
    """As it is written inside a JSON or TOML string."""
    return json.dumps(str(text), ensure_ascii=False)[1:-1]


class User:
    def __init__(self, cli, hosts):
        self.cli, self.hosts = cli, hosts
        cli.env |= WINDOW_TOKENS | {
            "HTTPS_PROXY": hosts.origin,
            "MCPCTL_CA_FILE": str(cli.write(cli.root / "ca.pem", hosts.ca.cert_pem.bytes())),
            "PYTHONPATH": str(HERE),
            "PYTHON_KEYRING_BACKEND": "file_keyring.FileKeyring",
            "KEYRING_FILE": str(cli.user_home / "keyring.json"),
            "CLIENT_SECRET": CLIENT_SECRET,
            "FAKE_PYTHON": sys.executable,
            "FAKE_SERVER": FAKE_SERVER,
        }

    def run(self, line, **options):
        """Runs `mcpctl LINE`. The user approves a `login --no-browser` and pastes its redirect."""
        args = shlex.split(line)
        return self.log_in(args, **options) if "--no-browser" in args else self.cli(*args, **options)

    def log_in(self, args, code=0, env=None):
        log = self.cli.root / "login.log"

        def url_or_exit():
            return re.search(rf"{ISSUER}/authorize\?(\S+)\s", stderr()) or process.poll() is not None

        def stderr():
            return log.read_text(encoding="utf-8", errors="replace")

        with log.open("wb") as file, self.cli.start(*args, env=env, stderr=file) as process:
            try:
                url = wait_until(url_or_exit, "the login's URL")
                assert isinstance(url, re.Match), stderr()
                asked = dict(parse_qsl(url[1]))
                answer = urlencode({"code": "approved", "state": asked["state"], "iss": ISSUER})
                out, _ = process.communicate(f"{asked['redirect_uri']}?{answer}\n".encode(), DEADLINE)
            finally:
                process.kill()
        assert code in (None, process.returncode), stderr()
        return Result(process.returncode, out.decode(), stderr())

    def placeholders(self):
        """What differs from one machine to the next, and what stands for it in a recording.

        The digests are those of format version 1. Users' files hold them, so they must not follow the source.
        """
        cli = self.cli
        return {
            "@CONFIG@": in_quotes(cli.config),
            "@WORKSPACE@": in_quotes(cli.workspace),
            "@WINDOW_URL@": self.hosts.origin,
            "@LOCAL_FINGERPRINT@": digest([[sys.executable, FAKE_SERVER, "local.json"], {}, None]),
            **{f"@CACHE_OF_{name}@": digest([str(cli.config), name])[:32] for name in CACHED},
        }

    def save(self, paths, folder):
        replacements = {value: placeholder for placeholder, value in self.placeholders().items()}
        copy(paths, self.cli.root, folder, replacements)

    def restore(self, folder):
        copy(
            [path for path in folder.rglob("*") if path.is_file()], folder, self.cli.root, self.placeholders()
        )


def copy(paths, source, target, replacements):
    """Replaces text in the files' names and contents. A login's store is copied byte for byte."""

    def replace(text):
        for old, new in replacements.items():
            text = text.replace(old, new)
        return text

    for path in paths:
        content = path.read_bytes()
        copied = target / replace(path.relative_to(source).as_posix())
        copied.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        copied.touch(mode=0o600)
        copied.write_bytes(content if path.suffix == ".sqlite3" else replace(content.decode()).encode())


@contextmanager
def new_user(root, program=MCPCTL):
    cli = Cli(root.resolve(), program)
    with closing(Hosts(cli.workspace)) as hosts:
        yield User(cli, hosts)
