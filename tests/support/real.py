"""The real things: mcpctl installed from a wheel, and the programs that `make peers` installs."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from contextlib import contextmanager
from pathlib import Path

from support.harness import DEADLINE, ROOT, SERVERS, need, wait_until

PEERS = ROOT / ".peers"
SDK_SERVER = [sys.executable, str(SERVERS / "sdk_server.py")]


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=DEADLINE, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def install_wheel(folder):
    """Build the checkout and install it in a new environment in the folder. Returns the program."""
    output_of(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    (wheel,) = folder.glob("*.whl")
    home = folder / "venv"
    venv.create(home, symlinks=os.name != "nt")
    layout = sysconfig.get_paths("venv", vars={"base": home, "platbase": home})
    python = shutil.which("python", path=layout["scripts"])
    output_of(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel)
    # Borrowing the dependencies saves a download. Python reads no .pth file in a folder that is added
    # this way, so the editable install of the checkout stays out of reach.
    Path(layout["purelib"], "dependencies.pth").write_text(sysconfig.get_path("purelib"), "utf-8")
    imported = output_of(python, "-I", "-c", "import mcpctl; print(mcpctl.__file__)")
    assert Path(imported).is_relative_to(home), imported
    return shutil.which("mcpctl", path=layout["scripts"])


def node(oldest=18):
    program = shutil.which("node")
    recent = program and int(output_of(program, "--version")[1:].partition(".")[0]) >= oldest
    need(recent, f"Node {oldest} or later, with npm, on PATH")
    return program


def node_peer(name, oldest=18, folder="node"):
    """The command line of an npm package's program."""
    program = node(oldest)
    script = PEERS / folder / "node_modules" / ".bin" / name
    need(script.exists(), f"{name} (install npm, and run `make peers`)")
    return [program, str(script.resolve())]


def node_script(name, package, oldest=20, folder="node"):
    """The command line of one of our own scripts, which needs this npm package."""
    program, modules = node(oldest), PEERS / folder / "node_modules"
    need((modules / package).exists(), f"{package} (install npm, and run `make peers`)")
    return ["env", f"NODE_PATH={modules}", program, str(ROOT / "tests" / "interop" / "peers" / name)]


def python_peer(name, folder="python"):
    """The command line of a PyPI package's program."""
    return [need(shutil.which(name, path=PEERS / folder / "bin"), f"{name} (run `make peers`)")]


def python_script(name, folder):
    """The command line of one of our own scripts, in this environment of .peers/."""
    python = need(shutil.which("python", path=PEERS / folder / "bin"), f".peers/{folder} (run `make peers`)")
    return [python, str(ROOT / "tests" / "interop" / "peers" / name)]


def system_program(name, package=None):
    """The path of a program that the system's package manager installs."""
    return need(shutil.which(name), f"{name} (install the package {package or name})")


def git_server():
    system_program("git")
    return python_peer("mcp-server-git")


def everything():
    return node_peer("mcp-server-everything")


@contextmanager
def listening(command, **extra_env):
    """Run a server that writes "HOST PORT" to $ADDRESS_FILE, and give its origin."""
    with tempfile.TemporaryDirectory() as scratch:
        address, log = Path(scratch, "address"), Path(scratch, "log")
        address.touch()
        # server-everything has a tool that returns its environment.
        env = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        env |= {"HOME": scratch, "ADDRESS_FILE": str(address), **extra_env}
        with log.open("wb") as sink:
            process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink)

        def announced():
            assert process.poll() is None, f"the server exited:\n{log.read_text('utf-8')}"
            return address.read_text("utf-8").endswith("\n")

        try:
            wait_until(announced, "the server to listen")
            host, port = address.read_text("utf-8").split()
            assert host == "127.0.0.1"
            yield f"http://{host}:{port}"
        finally:
            process.kill()
            process.wait(DEADLINE)


@contextmanager
def everything_at(transport, **env):
    """The URL of a new server-everything, over "http" or "sse"."""
    mode, path = {"http": ("streamableHttp", "/mcp"), "sse": ("sse", "/sse")}[transport]
    program, script = everything()
    with listening(
        [program, "--require", ROOT / "tests" / "interop" / "peers" / "loopback.cjs", script, mode], **env
    ) as origin:
        yield origin + path


@contextmanager
def sdk_server_at():
    """The URL of a new server on the current SDK."""
    with listening([*SDK_SERVER, "http"]) as origin:
        yield f"{origin}/mcp"
