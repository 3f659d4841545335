"""The approval gate. docs/reference/approval.md has the table that `decide` follows, row by row."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from mcpctl.base.frozen import frozen
from mcpctl.base.paths import display_path
from mcpctl.config import unsaved_server
from mcpctl.config.load import load as load_config
from mcpctl.config.model import Config, Server
from mcpctl.errors import Code, Location, McpctlError
from mcpctl.policy import modes, rules
from mcpctl.policy.rules import Rule
from mcpctl.tools import names

Answer = Literal["once", "always", "no"]


class Row(IntEnum):
    """The rows of the table in docs/reference/approval.md. The first row that matches a call decides it."""

    DENIED = 1  # a deny rule, a disabled tool, or an unusable rules file
    PLAN_MODE = 2
    REQUIRED_ASK_RULE = 3  # from the repository or managed policy; no flag skips it
    USER_ASK_RULE = 4
    BUILT_IN = 5  # read-only built-in tools, and starting a program
    ALLOWED = 6  # an allow rule, always_allow_tools, --allow, or Full Access
    DEFAULT_ASK = 7


_PREAPPROVABLE = frozenset({Row.USER_ASK_RULE, Row.DEFAULT_ASK})

# The read-only built-in tools, Codewhale's and mcpctl's, each with the aliases that a rule may use.
READ_ONLY = {
    "list_mcp_resources": (),
    "list_mcp_resource_templates": (),
    "list_mcp_prompts": (),
    "mcp_read_resource": ("read_mcp_resource",),
    "read_mcp_resource": ("mcp_read_resource",),
    "mcp_get_prompt": (),
    "file_read": (),
    "search": (),
    "tool_search": (),
}


@frozen
class Subject:
    """The tool to be called. Only built-in tools count as read-only: a server's readOnlyHint is ignored."""

    name: str
    server: Server | None = None
    # The tool's name on its server. None for a built-in tool.
    tool: str | None = None
    # Why a file that a built-in tool would show is private, as a `Decision`'s cause.
    private_file: str | None = None

    @classmethod
    def of_tool(cls, server: Server, tool: str) -> "Subject":
        return cls(names.full_name(server.name, tool), server, tool)

    @property
    def is_read_only(self) -> bool:
        return self.tool is None and self.name in READ_ONLY

    @property
    def spellings(self) -> tuple[str, ...]:
        """Every name by which a rule can refer to this tool."""
        full = [self.name]
        if self.server and self.tool is not None:
            full += [names.full_name(other.name, self.tool) for other in self.server.same_target_servers]
        return *full, *map(names.safe_form, full), *(READ_ONLY[self.name] if self.is_read_only else ())

    def is_named_by(self, pattern: str) -> bool:
        """For --allow, which takes every name that `call` does."""
        spellings = list(self.spellings)
        if self.server and self.tool is not None:
            prefixes = names.other_prefixes(self.server.name)
            spellings += [prefix + self.tool for prefix in prefixes if pattern.startswith(prefix)]
        return any(rules.matches(pattern, name) for name in spellings)


@frozen
class Decision:
    action: Literal["allow", "ask", "deny"]
    row: Row
    # A noun phrase that follows "refused by" or "because of", such as "Plan mode (--mode)".
    cause: str
    file: Path | None = None
    # What would let the call run.
    remedy: str | None = None
    # False where an allow rule would open much more than what is asked about.
    may_be_saved: bool = True

    @property
    def answers(self) -> tuple[Answer, ...]:
        """The prompt's choices. "always" saves an allow rule, which is useless where an ask rule outranks it."""
        return (
            ("once", "always", "no") if self.row == Row.DEFAULT_ASK and self.may_be_saved else ("once", "no")
        )


class RefusedError(McpctlError):
    def __init__(self, code: Code, message: str, decision: Decision) -> None:
        super().__init__(code, message, decision.remedy)
        self.decision = decision


# Asks the user to approve a call. Returns None if there is nobody to ask.
Approver = Callable[[Subject, dict[str, Any], Decision], Awaitable[Answer | None]]


@dataclass
class Gate:
    config: Config
    mode: modes.Mode
    rules: list[Rule]
    # The patterns given with --allow.
    allowed: Sequence[str] = ()
    # Rows that need no prompt because the command line already approves them, as --yes does.
    preapproved: frozenset[Row] = field(default_factory=frozenset)
    # Set if a rules file is unusable. Every call is then refused.
    unreadable: McpctlError | None = None
    # The mode given with --mode, which outranks the settings.
    given_mode: modes.Name | None = None

    @classmethod
    def load(
        cls,
        config: Config,
        mode: modes.Name | None,
        *,
        allowed: Sequence[str] = (),
        preapproved: Sequence[Row] = (),
    ) -> "Gate":
        rows = _PREAPPROVABLE.intersection(preapproved)
        gate = cls(config, modes.resolve(config.settings, mode), [], allowed, rows, given_mode=mode)
        try:
            gate.rules = rules.load(config.paths)
        except McpctlError as error:
            gate.unreadable = error
        return gate

    def decide(self, subject: Subject) -> Decision:
        decision = self._first_match(subject)
        if decision.action == "ask" and not self.mode.may_ask:
            cause = (
                f'the policy "never" ({self.mode.origin}), as it needs approval because of {decision.cause}'
            )
            if decision.row == Row.DEFAULT_ASK:
                remedy = self._allow_rule_hint(subject)
            else:
                remedy = "change that setting, or remove that rule"
            return Decision("deny", decision.row, cause, decision.file, remedy)
        return decision

    def _first_match(self, subject: Subject) -> Decision:
        server, spellings = subject.server, subject.spellings
        matching = [rule for rule in self.rules if rule.covers(spellings)]

        def first_rule(action: str, *sources: str) -> Rule | None:
            return next(
                (r for r in matching if r.action == action and (not sources or r.source in sources)), None
            )

        if error := self.unreadable:
            at = error.location or Location(rules.user_file())
            where = display_path(at.path) + (f":{at.line}" if at.line else "")
            return Decision(
                "deny",
                Row.DENIED,
                f"the unusable rules file {where}: {error.message}",
                at.path,
                error.hint or "repair it",
            )
        if server and subject.tool is not None and not server.offers(subject.tool):
            server = next(
                (other for other in server.same_target_servers if not other.offers(subject.tool)), server
            )
            key = "disabled_tools" if subject.tool in server.disabled_tools else "enabled_tools"
            cause = f'{key} of "{server.name}" in {display_path(server.origin.path)}'
            return Decision(
                "deny",
                Row.DENIED,
                cause,
                server.origin.path,
                server.advise_switch("turn it on", "enable", subject.tool),
            )
        if rule := first_rule("deny"):
            return Decision(
                "deny", Row.DENIED, str(rule), rule.file, "no flag overrides a deny; remove the rule"
            )
        if self.mode.name == "plan" and not subject.is_read_only:
            return Decision("deny", Row.PLAN_MODE, f"Plan mode ({self.mode.origin})", None, "use --mode ask")
        if rule := first_rule("ask", "repository", "managed"):
            return Decision(
                "ask",
                Row.REQUIRED_ASK_RULE,
                str(rule),
                rule.file,
                "only a person can approve it, in a terminal or a client that asks",
            )
        full_access = f"Full Access ({self.mode.origin})" if self.mode.name == "full-access" else None
        if rule := first_rule("ask"):
            if full_access:
                return Decision("allow", Row.USER_ASK_RULE, f"{full_access}, despite {rule}", rule.file)
            return Decision(
                "ask",
                Row.USER_ASK_RULE,
                str(rule),
                rule.file,
                "approve it when asked (--yes on a command line), or remove the rule",
            )
        if subject.is_read_only and not subject.private_file:
            return Decision("allow", Row.BUILT_IN, "being read-only")
        if subject.tool is None and subject.name == "execute_tools":
            return Decision("allow", Row.BUILT_IN, "each call in a program being gated by itself")
        if rule := first_rule("allow"):
            return Decision("allow", Row.ALLOWED, str(rule), rule.file)
        if server and subject.tool in server.always_allow_tools:
            return Decision(
                "allow",
                Row.ALLOWED,
                f"always_allow_tools in {display_path(server.origin.path)}",
                server.origin.path,
            )
        if pattern := next(filter(subject.is_named_by, self.allowed), None):
            return Decision("allow", Row.ALLOWED, f"--allow {pattern}")
        if full_access:
            return Decision("allow", Row.ALLOWED, full_access)
        return Decision(
            "ask",
            Row.DEFAULT_ASK,
            subject.private_file or "the default of asking before a tool runs",
            None,
            f"{self._allow_rule_hint(subject)}, or pass --allow",
            may_be_saved=not subject.private_file,
        )

    @cached_property
    def _user_rules_file(self) -> str:
        return display_path(rules.user_file())

    def _allow_rule_hint(self, subject: Subject) -> str:
        tool = names.safe_form(subject.name)
        return f'add [[rules]] with tool = "{tool}" and action = "allow" to {self._user_rules_file}'

    def refusal(self, subject: Subject) -> RefusedError | None:
        """The error, if the call would be refused without anyone being asked."""
        decision = self.decide(subject)
        return _refused(subject, decision) if decision.action == "deny" else None

    def refusal_without_asking(self, subject: Subject) -> RefusedError | None:
        """For a front end that can neither ask nor take --allow."""
        decision = self.decide(subject)
        if decision.action != "ask":
            return self.refusal(subject)
        remedy = self._allow_rule_hint(subject) if decision.row == Row.DEFAULT_ASK else "remove that rule"
        return _nobody_to_ask(subject, replace(decision, remedy=remedy))

    async def admit(self, subject: Subject, arguments: dict[str, Any], approver: Approver) -> Decision:
        """Ask for approval if it is needed. Raises RefusedError unless the call may run."""
        decision = self.decide(subject)
        if decision.action == "deny":
            raise _refused(subject, decision)
        if decision.action == "allow" or decision.row in self.preapproved:
            return decision
        answer = await approver(subject, arguments, decision)
        if answer is None:
            raise _nobody_to_ask(subject, decision)
        if answer == "no":
            raise RefusedError(
                Code.DECLINED,
                f"{subject.name} was not approved; it needs approval because of {decision.cause}",
                replace(decision, remedy=None),
            )
        if refusal := self._refusal_after_edits(subject):
            raise refusal
        if answer == "always" and answer in decision.answers:
            self.rules.append(rules.allow_always(self.config.paths, subject.name))
        return decision

    def _refusal_after_edits(self, subject: Subject) -> RefusedError | None:
        """An ask may be open for an hour, so judge the call again by the files as they are now."""
        config = self.config
        with suppress(McpctlError):  # a new deny rule must hold even while a server file is broken
            config = load_config(config.paths)
        if subject.server and subject.server.origin.scope == "unsaved":
            subject = replace(subject, server=unsaved_server.with_same_target_servers(subject.server, config))
        elif subject.server:
            server = config.servers.get(subject.server.name)
            if server is None or not server.enabled:
                cause = f'the {"disabling" if server else "removal"} of "{subject.server.name}"'
                return _refused(subject, Decision("deny", Row.DENIED, cause, subject.server.origin.path))
            subject = replace(subject, server=server)
        return Gate.load(config, self.given_mode, allowed=self.allowed).refusal(subject)


def _nobody_to_ask(subject: Subject, decision: Decision) -> RefusedError:
    message = f"{subject.name} needs approval because of {decision.cause}, and there is nobody to ask"
    return RefusedError(Code.APPROVAL_NEEDED, message, decision)


def _refused(subject: Subject, decision: Decision) -> RefusedError:
    return RefusedError(Code.REFUSED, f"{subject.name} is refused by {decision.cause}", decision)
