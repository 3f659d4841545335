"""Write the files that are made from the code: completions, the JSON Schema and two docs pages."""

import json
from pathlib import Path

from mcpctl.cli import command_table
from mcpctl.cli.commands import completions
from mcpctl.config import schema
from mcpctl.validate import codes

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


def own_help(group, *names):
    command = group
    for name in names:
        command = command.get_command(None, name)
    command.params = [param for param in command.params if param not in group.params]
    return command.get_help(context_of(command, " ".join(["mcpctl", *names])))


def commands_page():
    group = command_table.root()
    rows = [f"| [`{name}`](#{name}) | {command_table.summary_of(name)} |" for name in command_table.COMMANDS]
    parts = [
        INTRODUCTION,
        "\n".join(["| Command | What it does |", "|---|---|", *rows]),
        "## Shared options",
        "These go before or after any command. `mcpctl --version` prints the version.",
        fenced(shared_options(group)),
    ]
    for title, names in command_table.SECTIONS.items():
        parts.append(f"## {title}")
        for name in names:
            parts += [f"### {name}", fenced(own_help(group, name))]
            for inner in command_table.subcommands_of(name):
                parts += [f"#### {name} {inner}", fenced(own_help(group, name, inner))]
    return "\n\n".join(parts) + "\n"


def rules_page():
    parts = [
        "<!-- Written by `make generate` from src/mcpctl/validate/codes.py. -->",
        "# Rules",
        "Every finding of [`validate`](validate.md) has one of these codes. `--ignore CODE` turns a rule off.",
    ]
    for title, group in codes.GROUPS.items():
        rows = (f"| `{code}` | {meaning} |" for code, meaning in group.items())
        parts += [f"## {title}", "\n".join(["| Code | Finds |", "|---|---|", *rows])]
    return "\n\n".join(parts) + "\n"


def key_schema(key):
    text = {"type": "string"}
    kinds = {
        "text": text,
        "flag": {"type": "boolean"},
        "seconds": {"type": "integer", "minimum": 1, "maximum": schema.MAX_SECONDS},
        "port": {"type": "integer", "minimum": 1, "maximum": 65535},
        "list": {"type": "array", "items": text},
        "map": {"type": "object", "additionalProperties": text},
        "object": object_schema(key.keys),
        "other": {},
    }
    nullable = {"type": [kinds[key.kind]["type"], "null"]} if key.nullable else {}
    return {"description": key.description, **kinds[key.kind], **nullable}


def object_schema(keys):
    return {"type": "object", "properties": {name: key_schema(key) for name, key in keys.items()}}


def json_schema():
    """What Codewhale accepts, which is less than mcpctl reads."""
    root = object_schema(schema.ROOT_KEYS)
    for name in schema.ROOT_NAMES:
        root["properties"][name] |= {
            "type": "object",
            "additionalProperties": {"$ref": "#/definitions/server"},
        }
    one_transport = [
        {"required": [key], "properties": {key: {"type": "string"}}} for key in ("command", "url")
    ]
    document = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "MCP servers of Codewhale and mcpctl",
        **root,
        "not": {"required": list(schema.ROOT_NAMES)},
        "definitions": {"server": object_schema(schema.SERVER_KEYS) | {"oneOf": one_transport}},
    }
    return json.dumps(document, indent=2) + "\n"


def generated():
    """Each file's path in the checkout, and its text."""
    scripts = {
        f"completions/{name}": completions.script(shell) for shell, name in completions.SCRIPTS.items()
    }
    return scripts | {
        "docs/reference/commands.md": commands_page(),
        "docs/reference/rules.md": rules_page(),
        "mcp.schema.json": json_schema(),
    }


if __name__ == "__main__":
    for name, text in generated().items():
        (ROOT / name).parent.mkdir(exist_ok=True)
        (ROOT / name).write_text(text, encoding="utf-8", newline="\n")
