"""A user's scratch home, and moving the files in it to and from a recording."""

import hashlib
import json
import re
import shlex
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from release.hosts import CLIENT_SECRET, ISSUER, WINDOW_TOKENS, Hosts
from support.harness import DEADLINE, MCPCTL, SERVERS, Cli, Result, wait_until

HERE = Path(__file__).parent
RECORDED = HERE / "recorded"
FAKE_SERVER = str(SERVERS / "fake.py")
# No system gives out this process id, so clearing a recorded kept server away cannot end anything.
NO_PROCESS = [2**22 + 1, 1.0]
# The files of which a recording has a backup.
BACKED_UP = {"CONFIG": "home/.codewhale/mcp.json", "CURSOR": "home/.cursor/mcp.json"}


def numbers(version):
    return tuple(map(int, version.split(".")))


RELEASES = sorted((path for path in RECORDED.iterdir() if path.is_dir()), key=lambda path: numbers(path.name))


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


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
        # It would override the registry that a server came from. No request gets past HTTPS_PROXY.
        del cli.env["MCPCTL_REGISTRY"]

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

    def placeholders(self, folder):
        """What differs from one machine to the next, and what stands for it in a recording of `folder`.

        The digests are those of format version 1. Users' files hold them, so they must not follow the source.
        """
        cli = self.cli
        socket = Path(tempfile.gettempdir(), f"mcpctl-gone-{digest(str(cli.root))[:8]}", "socket")
        found = {
            "@CONFIG@": in_quotes(cli.config),
            "@WORKSPACE@": in_quotes(cli.workspace),
            "@ROOT@": in_quotes(cli.root),
            "@MCPCTL@": in_quotes(cli.program),
            "@PYTHON@": in_quotes(sys.executable),
            "@WINDOW_URL@": self.hosts.origin,
            "@SOCKET@": in_quotes(socket),
            "@PROJECT_LINKS@": digest(str(cli.workspace))[:32],
            "@KEPT@": digest(json.dumps([str(cli.config), "kept", ""]))[:20],
            **{f"@BACKUP_OF_{name}@": digest(str(cli.root / path))[:8] for name, path in BACKED_UP.items()},
        }
        # A proxy entry holds paths, and sync's record holds the entry's hash.
        cursor = json.loads(replace((folder / BACKED_UP["CURSOR"]).read_text(encoding="utf-8"), found))
        for name, entry in cursor["mcpServers"].items():
            if entry.get("command") == cli.program:
                settings = {key: entry[key] for key in ("command", "args", "env")}
                found[f"@HASH_OF_{name}@"] = digest(json.dumps(settings, sort_keys=True))[:32]
        return found

    def save(self, paths, folder):
        placeholders = self.placeholders(self.cli.root)
        copy(paths, self.cli.root, folder, {value: name for name, value in placeholders.items()})

    def restore(self, folder):
        copy(files_in(folder), folder, self.cli.root, self.placeholders(folder))


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def replace(text, replacements):
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text


def copy(paths, source, target, replacements):
    """Replaces text in the files' names and contents. A login's store is copied byte for byte."""
    for path in paths:
        content = path.read_bytes()
        copied = target / replace(path.relative_to(source).as_posix(), replacements)
        copied.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        copied.touch(mode=0o600)
        is_binary = path.suffix == ".sqlite3"
        copied.write_bytes(content if is_binary else replace(content.decode(), replacements).encode())


@contextmanager
def new_user(root, program=MCPCTL, fork_server=None):
    cli = Cli(root.resolve(), program, fork_server)
    with closing(Hosts(cli.workspace)) as hosts:
        yield User(cli, hosts)
