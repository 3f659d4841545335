"""Following a guide as its reader does: in bash, on a terminal of 80 columns.

A guide is read from the top. A block after `<!-- file: PATH -->` is saved there. In a `console` block, each
line after `$ ` is typed, and what follows must appear. `…` stands for any text, and times may differ.
From `<!-- a teammate -->` on, the reader is someone else, with a new home and a clone of the repository.
"""

import os
import re
import select
import subprocess
import time
from dataclasses import dataclass

import pytest

from support.harness import DEADLINE
from support.oauth import Browser

PROMPT = "[ready]"
BLOCK = re.compile(
    r"^(?:<!-- file: (\S+) -->\n)?```(\w+)\n(.*?)^```|^<!-- a teammate -->", re.DOTALL | re.MULTILINE
)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
QUESTION = r"(?:\[y/N\]|\[Y/n\]|Enter for none:) "
HIDDEN_QUESTION = re.compile(r"\(hidden[^)]*\): \Z")
LOGIN_URL = re.compile(r"^  (http://127\.0\.0\.1:\d+/auth\S*)\n", re.MULTILINE)
TIME = re.compile(r"\b\d+(\.\d+)? ?m?s\b")


@dataclass
class File:
    path: str
    text: str


class Teammate:
    line = (
        'git clone --quiet . "$HOME/../teammate/app" && cd "$HOME/../teammate/app" && '
        'export HOME="${PWD%/app}" KEYRING_FILE="$KEYRING_FILE.teammate"'
    )


@dataclass
class Command:
    line: str
    output: str

    def printed(self, text):
        """Lines may break elsewhere, since a test's URLs and paths have other lengths than the guide's."""

        def evened(text):
            return " ".join(TIME.sub("TIME", text).split())

        pattern = ".*".join(re.escape(part.strip()) for part in evened(self.output).split("…"))
        return re.fullmatch(pattern, evened(text))


def steps_of(page):
    for path, language, text in BLOCK.findall(page.read_text("utf-8")):
        if path:
            yield File(path, text)
        elif language == "console":
            yield from (Command(*found) for found in COMMAND.findall(text))
        elif not language:
            yield Teammate()


def as_shown(written):
    """What stays on the screen: no colours, and nothing of a progress line that was drawn over."""
    text = written.decode(errors="replace").replace("\r\n", "\n")
    text = re.sub(r".*\n\r?\x1b\[1A\x1b\[2K", "", re.sub(r"\x1b\[\?25[hl]", "", text))
    return re.sub(r".*\r", "", re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text))


class Shell:
    def __init__(self, bash, env, cwd):
        import termios  # Windows lacks it, and reads guides too

        self._main, child_side = os.openpty()
        termios.tcsetwinsize(child_side, (24, 80))
        self._process = subprocess.Popen(
            [bash, "--norc", "--noprofile", "--noediting", "+o", "history"],
            env=env | {"PS1": PROMPT, "PS2": "", "TERM": "xterm"},
            cwd=cwd,
            preexec_fn=lambda: os.login_tty(child_side),
        )
        os.close(child_side)
        self._read_to_prompt([], "")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        # That hangs up, which ends bash and whatever it was running.
        os.close(self._main)
        self._process.wait(DEADLINE)

    def run(self, line, answers, secret):
        """Gives what the command printed. It answers questions, and approves a login as a browser would."""
        self._type(line)
        return self._read_to_prompt(list(answers), secret).split("\n", line.count("\n") + 1)[-1]

    def _type(self, line):
        os.write(self._main, f"{line}\n".encode())

    def _read_to_prompt(self, answers, secret):
        written, approved, deadline = b"", set(), time.monotonic() + DEADLINE
        while not (shown := as_shown(written)).endswith(PROMPT):
            if re.search(f"{QUESTION}\\Z", shown):
                assert answers, f"the guide has no answer to:\n{shown}"
                self._type(answers.pop(0))
            elif HIDDEN_QUESTION.search(shown):
                self._type(secret)
            for url in set(LOGIN_URL.findall(shown)) - approved:
                approved.add(url)
                Browser().approve(url)
            waited = select.select([self._main], [], [], max(deadline - time.monotonic(), 0))
            assert waited[0], f"the terminal stayed silent after:\n{shown}"
            written += os.read(self._main, 65536)
        return shown.removesuffix(PROMPT)


def follow(page, cli, bash, stand_ins, secret=""):
    """`stand_ins` maps the guide's texts, such as `https://example.com`, to the test's own."""

    def swapped(text, pairs):
        for old, new in sorted(pairs, key=lambda pair: -len(pair[0])):
            text = text.replace(old, new)
        return text

    differences = []
    with Shell(bash, cli.env, cli.workspace) as shell:
        for step in steps_of(page):
            if isinstance(step, File):
                path = cli.workspace / step.path.replace("~", str(cli.user_home))
                cli.write(path, swapped(step.text, stand_ins.items()))
                continue
            if isinstance(step, Teammate):
                assert not shell.run(step.line, [], "")
                continue
            answers = re.findall(rf"{QUESTION}(\w+)", step.output)
            printed = shell.run(swapped(f"{step.line}\n", stand_ins.items()).rstrip(), answers, secret)
            printed = swapped(printed, [(ours, theirs) for theirs, ours in stand_ins.items()])
            if not step.printed(printed):
                differences.append(f"$ {step.line}\n{printed}")
    if differences:
        pytest.fail(f"{page.name} shows other output than this:\n\n" + "\n".join(differences), pytrace=False)
