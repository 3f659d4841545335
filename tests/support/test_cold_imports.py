"""A fork has every module loaded already, which would hide an import cycle that only some orders run into."""

import ast
import subprocess
import sys

from support.harness import DEADLINE, ROOT

IMPORT_EACH_FIRST = """
import importlib, sys
for first in sys.argv[1:]:
    for name in [name for name in sys.modules if name.partition(".")[0] == "mcpctl"]:
        del sys.modules[name]
    importlib.import_module(first)
"""


def imported_at_once(node):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from (alias.name for alias in child.names)
        elif isinstance(child, ast.ImportFrom):
            assert not child.level, "a relative import would go unnoticed here"
            yield from (f"{child.module}.{alias.name}" for alias in child.names)
        elif isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING":
            continue
        elif not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.expr):
            yield from imported_at_once(child)


def with_packages(name):
    parts = name.split(".")
    return {".".join(parts[:end]) for end in range(1, len(parts) + 1)}


def modules_in_cycles(source):
    files = {
        ".".join(path.relative_to(source).with_suffix("").parts).removesuffix(".__init__"): path
        for path in source.glob("mcpctl/**/*.py")
    }
    needs = {}
    for name, path in files.items():
        imported = set(imported_at_once(ast.parse(path.read_bytes())))
        # A module's own packages are loading already, so only a name taken from one can be missing.
        loaded = {each for target in imported for each in with_packages(target)} - with_packages(name)
        owners = {target.rpartition(".")[0] for target in imported - files.keys()}
        needs[name] = (loaded | owners) & files.keys()

    def reaches_itself(name):
        seen, new = set(), needs[name]
        while new:
            seen |= new
            new = set().union(*map(needs.get, new)) - seen
        return name in seen

    return sorted(filter(reaches_itself, files))


def test_each_module_of_an_import_cycle_can_be_the_first_to_load(cli):
    command = [sys.executable, "-c", IMPORT_EACH_FIRST, "mcpctl.cli.main", *modules_in_cycles(ROOT / "src")]
    done = subprocess.run(command, env=cli.env, capture_output=True, text=True, timeout=DEADLINE)
    assert done.returncode == 0, done.stderr


def test_a_cycle_through_a_package_is_found_and_a_late_import_is_none(cli):
    sources = {
        "a.py": "from mcpctl.b import c",
        "b/__init__.py": "from mcpctl.a import name",
        "b/c.py": "def late():\n    from mcpctl import a",
    }
    for name, source in sources.items():
        cli.write(cli.root / "mcpctl" / name, source)
    assert modules_in_cycles(cli.root) == ["mcpctl.a", "mcpctl.b"]
