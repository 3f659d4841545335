"""Rules name a server's tools by the server's name. This keeps their effect the same when that changes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from mcpctl.base.frozen import frozen
from mcpctl.errors import Code, Location, McpctlError
from mcpctl.policy.rules import Rule
from mcpctl.tools import names

_STRENGTH = {"allow": 0, "ask": 1, "deny": 2}
_AUTHORITY = {"user": 0, "repository": 1, "managed": 2}


@dataclass
class RuleChanges:
    # Each is one of the user's rules with a new "tool". Its number is the original's.
    copied: list[Rule] = field(default_factory=list)
    moved: list[Rule] = field(default_factory=list)
    # Allow rules that no longer match the server.
    left_behind: list[Rule] = field(default_factory=list)


@frozen
class Renaming:
    old: str
    new: str
    # The server's tools, as far as they are known.
    tools: Sequence[str]
    # The names of all other servers.
    others: Sequence[str]
    takes_allow_rules: bool

    def changes(self, rules: Sequence[Rule]) -> RuleChanges:
        """Raises if the server would be less restricted under its new name."""
        changes = RuleChanges()
        for rule in rules:
            if rule.action == "allow":
                self._refuse_new_allowance(rule, rules)
                self._carry_allowance(rule, rules, changes)
            else:
                self._copy_restriction(rule, rules, changes)
        return changes

    def _copy_restriction(self, rule: Rule, rules: Sequence[Rule], changes: RuleChanges) -> None:
        copies = list(_counterparts(rule, self.old, self.new, self.tools))
        if not copies and _is_safe_name_of(rule, self.old) and not self._is_anothers(rule, self.old):
            hint = "write the tool's full name in that rule, or connect to the server so that it is known"
            raise _refusal(rule, "would stop matching, as its shortened name is of no known tool", hint)
        for copy in copies:
            if any(_includes(each, copy) for each in (*rules, *changes.copied)):
                continue
            if rule.source == "user":
                changes.copied.append(copy)
            elif not self._is_anothers(rule, self.old):
                hint = f'first have the same rule for "{copy.tool}" added to that file'
                raise _refusal(rule, "would stop matching, and only your own rules can be copied", hint)

    def _refuse_new_allowance(self, rule: Rule, rules: Sequence[Rule]) -> None:
        for before in _counterparts(rule, self.new, self.old, self.tools):
            if not any(_includes(each, before) for each in rules) and not self._is_anothers(rule, self.new):
                hint = "choose another name, or remove that rule"
                raise _refusal(rule, "would let its tools run without asking", hint)

    def _carry_allowance(self, rule: Rule, rules: Sequence[Rule], changes: RuleChanges) -> None:
        if self._is_anothers(rule, self.old):
            return
        is_shared = not rule.tool.startswith(_prefixes(self.old)) or self._reaches_others(rule)
        for index, copy in enumerate(_counterparts(rule, self.old, self.new, self.tools)):
            if any(each.action == "allow" and _includes(each, copy) for each in rules):
                continue
            if not self.takes_allow_rules or self._reaches_others(copy):
                changes.left_behind.append(rule)
                return
            (changes.copied if is_shared or index else changes.moved).append(copy)

    def _reaches_others(self, rule: Rule) -> bool:
        """Whether it may match another server's tools, as mcp_db_* does those of "db_admin"."""
        return any(
            rule.covers([prefix]) or (rule.tool.startswith(prefix) and not self._is_own_tool(rule, other))
            for other in self.others
            for prefix in _prefixes(other)
        )

    def _is_own_tool(self, rule: Rule, other: str) -> bool:
        """A rule for "db_admin" is not taken for one of "db", though it starts like one."""
        return any(
            len(name) > len(other) and rule.tool.startswith(_prefixes(name)) for name in (self.old, self.new)
        )

    def _is_anothers(self, rule: Rule, name: str) -> bool:
        """Whether it spells out a server with a longer name, and matches none of this one's known tools."""
        longer = (other for other in self.others if len(other) > len(name))
        return (
            any(rule.tool.startswith(_prefixes(other)) for other in longer)
            and bool(self.tools)
            and not any(rule.covers(_spellings(name, tool)) for tool in self.tools)
        )


def _prefixes(server: str) -> tuple[str, str]:
    """How its tools' full names begin, and their safe names."""
    return (prefix := names.full_name(server, "")), names.stem(prefix)


def _spellings(server: str, tool: str) -> tuple[str, str]:
    return (full := names.full_name(server, tool)), names.safe_form(full)


def _rest(rule: Rule, prefix: str) -> str | None:
    """What the rule says after this prefix, if it starts with it."""
    cuts = range(len(rule.tool) + 1)
    end = next((cut for cut in cuts if replace(rule, tool=rule.tool[:cut]).covers([prefix])), None)
    return None if end is None else rule.tool[end:]


def _is_safe_name_of(rule: Rule, server: str) -> bool:
    return names.looks_like_stand_in(rule.tool.lower()) and _rest(rule, _prefixes(server)[1]) is not None


def _counterparts(rule: Rule, old: str, new: str, tools: Sequence[str]) -> Iterator[Rule]:
    """Rules that match under the new name what this one matches under the old."""
    if rule.tool.endswith("*") and rule.covers(_prefixes(old)):
        yield replace(rule, tool=names.full_name(new, "*"))
        return
    full, safe = _prefixes(old)
    general = None
    if _is_safe_name_of(rule, old):
        # The hash covers the server's name. What comes before it is often the tool's whole name.
        tools = [*tools, (_rest(rule, safe) or "").rpartition("_")[0]]
    elif rest := _rest(rule, full) or (rule.tool.endswith("*") and _rest(rule, safe)):
        yield (general := replace(rule, tool=names.full_name(new, rest)))
    for tool in dict.fromkeys(tools):
        if rule.covers(_spellings(old, tool)) and not (general and general.covers(_spellings(new, tool))):
            yield replace(rule, tool=_spellings(new, tool)["*" in tool or tool != tool.strip()])


def _includes(rule: Rule, other: Rule) -> bool:
    """Whether the rule does all that the other one does."""
    return (
        (rule.action == "allow") == (other.action == "allow")
        and _STRENGTH[rule.action] >= _STRENGTH[other.action]
        and _AUTHORITY[rule.source] >= _AUTHORITY[other.source]
        and (rule.source != "repository" or other.source != "repository" or rule.file == other.file)
        and (rule.source != "repository" or other.source != "user")
        and rule.workspace in (None, other.workspace)
        and rule.covers([other.tool])
    )


def _refusal(rule: Rule, why: str, hint: str) -> McpctlError:
    return McpctlError(Code.REFUSED, f"nothing was renamed: {rule} {why}", hint, location=Location(rule.file))
