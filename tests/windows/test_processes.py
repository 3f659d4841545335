import json
import sys

from support.fakes import HANG, codes, fake, pids
from support.harness import DEADLINE, is_running, wait_until

# It starts a child at once, and both ignore the end of stdin.
STUBBORN = {"stubborn": True, "grandchildren": ["same-group"]}


def test_eight_stubborn_servers_and_their_children_end_with_the_command(cli):
    logs = [cli.root / f"{number}.log" for number in range(8)]
    cli.servers(**{log.stem: fake({"connect_timeout": 80}, log=log, **STUBBORN) for log in logs})
    assert set(codes(cli("connect", "--json")).values()) == {None}
    started = [pid for log in logs for pid in pids(log)]
    assert len(started) == 16
    assert not any(map(is_running, started))


def test_servers_end_even_when_mcpctl_is_killed(cli, log):
    import psutil

    cli.servers(s=fake({"connect_timeout": 80}, log=log, **STUBBORN, **HANG))
    with cli.start("tools") as launcher:
        started = wait_until(lambda: pids(log), "the server")
        # mcpctl.exe only launches Python, so kill the last process that has the command's words.
        family = psutil.Process(launcher.pid).children(recursive=True)
        [process for process in family if "tools" in process.cmdline()][-1].kill()
        launcher.communicate(timeout=DEADLINE)
    wait_until(lambda: not any(map(is_running, started)), "the server and its child to end")


def test_stderr_is_read_in_utf_8_and_in_the_code_page(cli):
    lines = json.dumps(["Fehler: Schlüssel fehlt", "错误"])
    script = (
        f"import sys; first, second = {lines}; "
        "sys.stderr.buffer.write(first.encode('mbcs') + b'\\r\\n' + second.encode()); sys.exit(1)"
    )
    cli.servers(s={"command": sys.executable, "args": ["-c", script]})
    assert cli.status("s", code=1)["error"]["stderr"] == "Fehler: Schlüssel fehlt\n错误"
