"""The generated files, and what is offered for completion. tests/interop/ has the real shells."""

import runpy

from support.fakes import fake
from support.harness import ROOT

COMPLETIONS = ROOT / "completions"


def test_the_generated_files_are_current():
    wanted = runpy.run_path(str(ROOT / "scripts" / "generate.py"))["generated"]()
    present = {*COMPLETIONS.iterdir(), *(ROOT / name for name in wanted)}
    found = {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in present}
    assert found == wanted, "run `make generate`"


def offers(cli, *words):
    *before, current = words
    result = cli("__complete", *before, f"={current}")
    assert result.err == ""
    return [line.partition("\t")[0] for line in result.out.splitlines()]


def test_a_name_is_offered_once_and_only_where_it_fits(cli):
    cli.servers(db=fake(), git=fake())
    assert offers(cli, "remove", "git", "") == ["db"]
    assert offers(cli, "get", "git", "") == []
    assert offers(cli, "add", "new", "--", "server", "--") == []


def test_tools_that_were_never_listed_are_not_fetched(cli, log):
    cli.servers(git=fake(log=log))
    assert offers(cli, "disable", "git", "--tool", "") == []
    assert not log.exists()


def test_a_broken_file_or_line_offers_nothing_and_says_nothing(cli):
    cli.write(cli.config, "{ broken")
    assert offers(cli, "get", "") == []
    assert offers(cli, "nonsense", "") == []


def test_a_name_with_a_control_character_is_not_offered(cli):
    cli.servers(**{name: fake() for name in ("a\tb", "c\nd", "e\x1b[2J", "plain")})
    assert offers(cli, "get", "") == ["plain"]
