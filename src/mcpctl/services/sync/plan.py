"""Comparing three versions of each entry: what is wanted, what the client has, and what sync last wrote."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from mcpctl import masking
from mcpctl.base.frozen import frozen
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.editing import client_file, entry_keys, restrictions
from mcpctl.config.launch import desktop_app
from mcpctl.services.sync import known_entries
from mcpctl.services.sync.entries.desired_entries import DesiredEntry
from mcpctl.services.sync.known_entries import Known, without_secrets
from mcpctl.services.sync.links import ABSENT, Link, hash_of

State = Literal["same", "added", "changed", "removed", "conflict", "left-out"]
# "foreign" is an entry of the same name that sync did not write.
ConflictKind = Literal["edited", "deleted", "foreign"]


@frozen
class Conflict:
    name: str
    kind: ConflictKind
    # None for a server that is no longer in the server file.
    desired: DesiredEntry | None
    # The client's entry, normalized.
    theirs: Any


@dataclass
class Plan:
    """Entries go by their keys in the client's file. See `entry_keys`."""

    # The client's entries before the edits.
    present: Mapping[str, Any] = field(default_factory=dict)
    states: dict[str, State] = field(default_factory=dict)
    # The entries to write. None removes one.
    edits: dict[str, dict[str, Any] | None] = field(default_factory=dict)
    # The records once those are written.
    hashes: dict[str, list[str]] = field(default_factory=dict)
    now_known: dict[str, Known] = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)
    # For each entry that is removed while its server is disabled: the client's own keys that will come back,
    # and those that hold a secret, and so will not.
    set_aside: dict[str, dict[str, Any]] = field(default_factory=dict)
    lost_keys: dict[str, list[str]] = field(default_factory=dict)
    # For each entry whose command line or host has changed: the approvals that it loses.
    lost_approvals: dict[str, list[str]] = field(default_factory=dict)
    # Those that stay off, as the client has turned them off.
    kept_off: list[str] = field(default_factory=list)
    # The client's own servers.
    others: list[str] = field(default_factory=list)
    # Those that would be removed, if the server file could be relied on.
    spared: list[str] = field(default_factory=list)


@frozen
class Planner:
    dialect: Dialect
    link: Link
    desired: Mapping[str, DesiredEntry]
    forced: Collection[str]
    may_remove: bool
    # What mcpctl last wrote or imported under each name, for the server that has that name now.
    known: Mapping[str, Known]
    # Those that a list of the client's turns off.
    off: Collection[str]
    # Those to replace though sync may not have written them: by the user's choice, or as nothing is lost.
    overruled: Collection[str] = ()

    def plan(self, existing: Mapping[str, Any], source: str) -> Plan:
        """`source` is the real path of the server file."""
        plan = Plan(existing)
        for name in dict.fromkeys([*self.desired, *self.link.hashes]):
            present = existing.get(name)
            switch = self._switch_to_keep(name, present)
            judged = (
                {key: value for key, value in existing[name].items() if key not in switch}
                if switch
                else present
            )
            if state := self._decide(plan, name, judged):
                plan.states[name] = state
                if switch:
                    plan.kept_off.append(name)
                if switch and (written := plan.edits.get(name)):
                    plan.edits[name] = written | switch
                self._drop_approvals(plan, name)
                self._note(plan, name, source)
        plan.others = [entry_keys.name_in(key) for key in existing if key not in plan.states]
        return plan

    def _mends(self, entry: dict[str, Any], present: Any) -> bool:
        """Whether the client can run our spelling of an entry, and not its own, as when "type" is missing."""
        from mcpctl.validate.other_clients.acceptance import loads

        return desktop_app.mends(entry, present) or (
            not loads(self.dialect, present)
            and loads(self.dialect, client_file.with_own_keys(entry, present, self.dialect))
        )

    def _switch_to_keep(self, name: str, present: Any) -> dict[str, Any]:
        """The client's own off switch outlasts a conflict, unless the conflict was about nothing else."""
        seen, desired = self.known.get(name), self.desired.get(name)
        switch = client_file.off_switch(present, self.dialect)
        if not (switch and desired and desired.entry) or desired.normalized.get("disabled"):
            return {}
        if seen and seen.is_kept_off:
            return switch
        their_hash = known_entries.hash_of(present, self.dialect)
        is_ours = their_hash in self.link.hashes.get(name, ()) or (seen and seen.hash == their_hash)
        is_settled = (name in self.forced or name in self.overruled) and not is_ours
        switched_on = {key: value for key, value in present.items() if key not in switch}
        return switch if is_settled and not desired.is_narrowed_to(switched_on) else {}

    def _note(self, plan: Plan, name: str, source: str) -> None:
        ours, seen = self.link.our_name(name), self.known.get(name)
        if name in plan.set_aside:
            had = known_entries.hash_of(plan.present[name], self.dialect)
            plan.now_known[name] = Known(source, ours, had, plan.set_aside[name], seen.target if seen else "")
        elif plan.states[name] in ("same", "added", "changed"):
            # It also outlasts a time in which the server is off everywhere.
            was_off = (
                seen and seen.is_kept_off and client_file.off_switch(plan.present.get(name), self.dialect)
            )
            is_kept_off = bool(was_off or name in plan.kept_off)
            target = self.desired[name].target
            plan.now_known[name] = Known(source, ours, plan.hashes[name][0], None, target, is_kept_off)

    def _drop_approvals(self, plan: Plan, name: str) -> None:
        """A proxy entry reads the same whichever server is behind it, so the record has to tell."""
        seen, desired, present = self.known.get(name), self.desired.get(name), plan.present.get(name)
        entry = present if plan.states[name] == "same" else plan.edits.get(name)
        if entry and seen and desired and seen.has_moved(desired.target) and restrictions.approvals_in(entry):
            plan.edits[name] = restrictions.without_approvals(entry)
            plan.states[name] = "added" if present is None else "changed"
        if written := plan.edits.get(name):
            had = restrictions.approvals_in(present or (seen and seen.set_aside))
            plan.lost_approvals[name] = [key for key in had if key not in restrictions.approvals_in(written)]

    def _decide(self, plan: Plan, name: str, present: Any) -> State | None:
        desired, known = self.desired.get(name), self.link.hashes.get(name, [ABSENT])
        should_exist = desired is not None and desired.entry is not None
        if present is None and not should_exist:
            return "left-out" if desired else None
        if desired and should_exist and present == desired.entry:
            plan.hashes[name] = [desired.hash]
            return "same"

        theirs = client_file.normalize_entry(present, self.dialect)
        their_hash = ABSENT if present is None else hash_of(theirs)
        was_written = ABSENT not in known
        seen = self.known.get(name)
        is_ours = their_hash in known or bool(seen and seen.set_aside is None and seen.hash == their_hash)
        if desired and desired.withheld and not was_written and not is_ours:
            return "left-out"
        is_off_on_both_sides = desired and not should_exist and name in self.off
        # Only a key in it is a reason to take out what the client has turned off itself.
        if is_off_on_both_sides and not was_written and not (is_ours and masking.find_in_setting(present)):
            return "left-out"
        if desired and should_exist:
            if desired.is_with_inputs(present):
                plan.hashes[name] = [desired.hash, their_hash]
                return "same"
            is_other_form = desired.is_other_form(theirs)
            may_be_narrowed = (
                not is_ours and their_hash != desired.hash and (desired.hash in known or not was_written)
            )
            if may_be_narrowed and desired.is_narrowed_to(present):
                plan.hashes[name] = [desired.hash]
                return "same"
            if their_hash == desired.hash and self._mends(desired.entry or {}, present):
                is_ours = True
            elif their_hash == desired.hash or (is_other_form and not desired.proxy_reason):
                plan.hashes[name] = [their_hash]
                return "same"
            is_ours |= is_other_form and (self.link.is_project or not was_written)
            is_ours = is_ours or desired.is_unpinned_form(theirs)
        was_narrowed = bool(
            desired
            and not is_ours
            and any(hash_of(each) in known for each in desired.before_narrowing(theirs))
        )
        is_ours |= was_narrowed
        if not desired and not is_ours and not was_written:
            return None
        if name in self.link.hashes:
            plan.hashes[name] = known
        if desired.is_left_alone if desired else not self.may_remove:
            plan.spared += [] if desired else [entry_keys.name_in(name)]
            return "left-out"
        if not is_ours and not (name in self.forced and was_written) and name not in self.overruled:
            kind: ConflictKind = "edited" if was_written else "foreign"
            plan.conflicts.append(Conflict(name, "deleted" if present is None else kind, desired, theirs))
            return "conflict"
        if desired is None or desired.entry is None:
            plan.edits[name] = None
            if desired:
                own = client_file.own_keys(present, self.dialect)
                if was_narrowed or not is_ours:
                    own = client_file.with_own_filters(own, present, self.dialect)
                plan.set_aside[name], plan.lost_keys[name] = without_secrets(own)
            plan.hashes.pop(name, None)
            return "removed"
        plan.edits[name] = (
            seen.put_back(desired.entry, self.dialect)
            if seen and present is None
            else client_file.with_own_keys(desired.entry, present, self.dialect)
        )
        if their_hash not in known and not (seen and seen.hash == their_hash):
            plan.edits[name] = client_file.with_own_filters(plan.edits[name] or {}, present, self.dialect)
        plan.hashes[name] = [desired.hash]
        return "added" if present is None else "changed"
