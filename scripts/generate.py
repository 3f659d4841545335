"""Write the files that are made from the code: completions/ and docs/commands.md."""

from pathlib import Path

from mcpctl.cli import commands, completing

ROOT = Path(__file__).parent.parent
WIDTH = 100

INTRODUCTION = """\
<!-- Written by `make generate` from the commands' help. Edit the help, not this file. -->

# Commands

This page holds what `mcpctl COMMAND --help` prints. `mcpctl mcp COMMAND` is the same as `mcpctl COMMAND`."""


def fenced(text):
    lines = (line.rstrip() for line in text.strip("\n").splitlines())
    return "\n".join(["```text", *lines, "```"])


def context_of(command, name):
    return command.context_class(command, info_name=name, terminal_width=WIDTH, help_option_names=[])


def shared_options(group):
    ctx = context_of(group, "mcpctl")
    formatter = ctx.make_formatter()
    formatter.write_dl([param.get_help_record(ctx) for param in group.params if param.name != "version"])
    return formatter.getvalue()


def own_help(group, name):
    command = group.get_command(None, name)
    command.params = [param for param in command.params if param not in group.params]
    return command.get_help(context_of(command, f"mcpctl {name}"))


def commands_page():
    group = commands.root()
    rows = [f"| [`{name}`](#{name}) | {commands.summary_of(name)} |" for name in commands.COMMANDS]
    parts = [
        INTRODUCTION,
        "\n".join(["| Command | What it does |", "|---|---|", *rows]),
        "## Shared options",
        "These go before or after any command. `mcpctl --version` prints the version.",
        fenced(shared_options(group)),
    ]
    for title, names in commands.SECTIONS.items():
        parts.append(f"## {title}")
        for name in names:
            parts += [f"### {name}", fenced(own_help(group, name))]
    return "\n\n".join(parts) + "\n"


def generated():
    """Each file's path in the checkout, and its text."""
    scripts = {f"completions/{name}": completing.script(shell) for shell, name in completing.SCRIPTS.items()}
    return scripts | {"docs/commands.md": commands_page()}


if __name__ == "__main__":
    for name, text in generated().items():
        (ROOT / name).parent.mkdir(exist_ok=True)
        (ROOT / name).write_text(text, encoding="utf-8", newline="\n")
