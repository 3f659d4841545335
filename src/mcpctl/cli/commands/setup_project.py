"""`setup --project`: the lead makes the repository's list, and a teammate joins it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from mcpctl.base import hints, journal, text
from mcpctl.base.paths import display_path
from mcpctl.base.text import Json
from mcpctl.cli.commands.connect import discover
from mcpctl.cli.context import App
from mcpctl.client.status import ConnectResults, Status
from mcpctl.config import load, trust
from mcpctl.config.model import Config, ServerFile
from mcpctl.config.secrets import for_masking
from mcpctl.config.settings import Settings
from mcpctl.config.transport_settings import Remote
from mcpctl.errors import Code, Diagnostic, McpctlError
from mcpctl.secrets import sources
from mcpctl.services import trust_project
from mcpctl.services.setup import carry_out, keys, team
from mcpctl.services.setup import plan as planning
from mcpctl.services.sync import links, locking, sync_clients
from mcpctl.ui import messages
from mcpctl.ui.output import Stream, Styled
from mcpctl.ui.prompts import confirm, secret_input
from mcpctl.ui.views import json as json_view
from mcpctl.ui.views import secrets as secrets_view
from mcpctl.ui.views import status as status_view
from mcpctl.ui.views import trust as trust_view
from mcpctl.ui.views.clients import setup as setup_view
from mcpctl.ui.views.clients import sync as sync_view
from mcpctl.ui.views.clients import team as team_view

_LOGIN_SECONDS = 900


def run(app: App, names: Sequence[str], *, yes: bool, dry_run: bool) -> bool:
    app.paths = team.in_project(app.paths)
    job, is_joining = _Job(app, yes, dry_run), team.is_joining(app.paths, names)
    if is_joining:
        job.join()
    else:
        job.lead(names)
    job.report("teammate" if is_joining else "lead", names)
    return job.ok


@dataclass
class _Job:
    app: App
    yes: bool
    dry_run: bool
    servers: list[Json] = field(default_factory=list)
    clients: list[Json] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    to_rotate: list[str] = field(default_factory=list)
    to_commit: list[Path] = field(default_factory=list)
    missing_keys: list[keys.Needed] = field(default_factory=list)
    missing_logins: list[str] = field(default_factory=list)
    statuses: list[Status] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    ci_line: str | None = None
    is_encrypted: bool = True

    @property
    def ok(self) -> bool:
        has_error = any(found.severity == "error" for found in self.diagnostics)
        return not has_error and ConnectResults.of(self.statuses).ok

    @property
    def _stream(self) -> Stream:
        return self.app.output.err if self.app.output.json else self.app.output.out

    def _config(self) -> Config:
        return load.load(replace(self.app.paths, chosen_file="project"))

    def lead(self, names: Sequence[str]) -> None:
        app, paths = self.app, self.app.paths
        named = [*names, *links.locked_clients(paths), *links.clients(paths, project=True)] if names else []
        plan = planning.make(paths, named, project=True)
        self.diagnostics += plan.diagnostics
        if not plan.groups:
            add = hints.command("add", "NAME", "--project", "--", "COMMAND")
            message = "no client's file in this project has a server to bring in"
            self.diagnostics.append(Diagnostic("error", Code.MISSING_FILE, message, f"add one with {add}"))
            return
        adoption, others = app.run(plan.adoption(with_codewhales=True)), team.other_servers(plan)
        self.servers, self.clients = setup_view.servers_document(plan), setup_view.planned_clients(plan)
        self.secrets, self.to_rotate = setup_view.secret_names(adoption), team.keys_to_rotate(plan, adoption)
        self.diagnostics += [*adoption.left, *team.keys_left_in(paths, others)]
        setup_view.show(self._stream, plan, adoption, in_full=True)
        listed = {**plan.file.servers, **adoption.after}.values()
        team_view.servers(self._stream, "To lock them, it starts these with your rights:", listed)
        if others:
            team_view.servers(self._stream, "And those of the other files:", others, with_files=True)
        if self.dry_run:
            self.missing_keys = keys.needed(paths, plan.file)
            return
        if not self.yes:
            confirm.require_yes(app.output, "Trust them, and set this up?", "pass --yes, or --dry-run")
        done = app.run(carry_out.run(plan, adoption))
        self.is_encrypted, synced = done.is_encrypted, done.synced
        self.diagnostics += done.warnings
        self._get_keys_and_logins()
        if plan.clients:
            # A key or a login decides which entries go through the proxy.
            dialects = [client.dialect for client in plan.clients]
            synced = sync_clients.run(paths, dialects, sync_clients.Options(project=True), relink=False)
        self.clients = sync_view.document(synced, with_diffs=False)["clients"]
        self.diagnostics += synced.diagnostics
        if self.ok and self._lock([client.name for client in plan.clients]):
            self.to_commit, ignored = team.to_commit(paths, synced)
            self.ci_line, found = team.ci_line(paths)
            self.diagnostics += dict.fromkeys([*ignored, *found, *team.unread_by_codewhale(paths)])

    def _lock(self, clients: list[str]) -> bool:
        app = self.app
        result = locking.prepare(app.paths, partial(discover, app), repo=True, clients=clients)
        self.statuses = result.statuses
        self.diagnostics += result.diagnostics
        if result.ok and result.draft.differences:
            for file, message, diff in result.draft.differences:
                app.output.err.message(f"{display_path(file)}: {message}")
                messages.diff(app.output.err, diff.splitlines(), "    ")
            if not self.yes:
                confirm.require_yes(app.output, "Lock these changes?")
        result.write()
        return result.ok

    def join(self) -> None:
        paths, review = self.app.paths, trust_project.review(self.app.paths)
        file = load.parse_file(review.text, paths.project_file, "project")
        for_masking.remember(file.servers.values())
        self.servers = [{"name": name, "from": []} for name in file.servers]
        if not self._get_trust(review, file) or self.dry_run:
            self.missing_keys = keys.needed(paths, file)
            self.diagnostics += [] if self.dry_run else [key.diagnostic(paths) for key in self.missing_keys]
            return
        self._get_keys_and_logins()
        synced, problems = team.link(paths)
        self.clients = sync_view.document(synced, with_diffs=False)["clients"]
        config = self._config()
        waiting = {*self.missing_logins, *(each.name for key in self.missing_keys for each in key.servers)}
        ready = [each for each in config.servers.values() if each.enabled and each.name not in waiting]
        self.statuses = discover(self.app, config, ready)
        in_statuses = {server.problem for server in ready}
        self.diagnostics += [*problems, *(found for found in config.problems if found not in in_statuses)]
        self.diagnostics += ConnectResults.of(self.statuses).diagnostics
        self.diagnostics += team.changed_tools(config, self.statuses)

    def _get_trust(self, review: trust_project.Review, file: ServerFile) -> bool:
        paths, output = self.app.paths, self.app.output
        if trust.is_trusted(paths, Settings.load(paths.settings_file), review.text):
            return True
        if review.has_changed:
            trust_view.changes(self._stream, review)
        else:
            title = f"The servers of {display_path(file.path)}, which run with your rights:"
            team_view.servers(self._stream, title, file.servers.values())
        if self.dry_run:
            return False
        if not self.yes and not confirm.can_ask(output):
            hint = f"if you trust them, run {hints.command('setup', '--project', '--yes')} first"
            message = "the project's servers are not trusted as they are now"
            self.diagnostics.append(Diagnostic("error", Code.UNTRUSTED_PROJECT, message, hint))
            return False
        if not self.yes:
            confirm.require_yes(output, "Trust it as it is now?" if review.has_changed else "Trust them?")
        trust.trust(paths, review.text)
        return True

    def _get_keys_and_logins(self) -> None:
        paths = self.app.paths
        for key in keys.needed(paths, load.read_file(paths.project_file, "project", must_exist=True)):
            if not confirm.can_ask(self.app.output) or not self._ask_for(key):
                self.missing_keys.append(key)
                self.diagnostics.append(key.diagnostic(paths))
        config = self._config()
        if any(each.enabled and isinstance(each.transport, Remote) for each in config.servers.values()):
            self._log_in(config)

    def _ask_for(self, key: keys.Needed) -> bool:
        """--yes answers neither question."""
        app = self.app
        # What is done so far stays if the user leaves to fetch the key.
        journal.commit()
        if not key.is_this_projects:
            later = "Enter offers the stored one" if key.is_stored else "Enter skips it"
            if typed := secret_input.ask(
                app.output.err.clean(f"{key.name} for {key.users} (hidden; {later}): ")
            ):
                value = sources.clean(typed.encode(errors="surrogateescape"), "the value")
                self.is_encrypted &= app.run(keys.put(app.paths, key, value))
                self.secrets.append(key.name)
                return True
        if not key.is_stored:
            return False
        holders = dict.fromkeys(f'"{each.server}" of {display_path(Path(each.file))}' for each in key.holders)
        if holders:
            app.output.err.message(f"{key.name} was stored for {', '.join(holders)}.")
        question = f"Give the stored {key.name} to {key.users}, as the list now has it? [y/N]"
        if is_shared := confirm.ask_line(app.output, question).lower() in ("y", "yes"):
            keys.share(app.paths, key)
        return is_shared

    def _log_in(self, config: Config) -> None:
        app = self.app
        app.load_sdk()
        from mcpctl.services.auth import login
        from mcpctl.ui.prompts.login import TerminalLoginPrompts

        # The others' failures show when all servers are connected.
        for server in app.run(login.servers_that_need_one(config))[0]:
            hint = f"run {hints.command('login', server.name, '--project')}"
            problem = server.finding("error", Code.LOGIN_REQUIRED, "it needs a login", hint)
            if confirm.can_ask(app.output):
                journal.commit()
                app.output.err.message(f'Logging in to "{server.name}".')
                prompts = TerminalLoginPrompts(app.output.err, use_browser=True)
                try:
                    app.run(login.login(config, server, prompts, timeout=_LOGIN_SECONDS))
                    continue
                except McpctlError as error:
                    problem = server.finding("error", error.code, error.message, error.hint or hint)
            self.missing_logins.append(server.name)
            self.diagnostics.append(problem)

    def report(self, role: str, names: Sequence[str]) -> None:
        output, again = self.app.output, hints.command("setup", "--project", *names)
        if self.to_rotate:
            message = f"git has seen {', '.join(self.to_rotate)}, and its history keeps them"
            hint = f"rotate each, and store the new value with {hints.command('secret', 'set', 'NAME')}"
            self.diagnostics.append(Diagnostic("warning", Code.LITERAL_SECRET, message, hint))
        if output.json:
            connected = json_view.connect_results(ConnectResults.of(self.statuses), [])["servers"]
            output.document(
                {
                    "ok": self.ok,
                    "role": role,
                    "servers": self.servers,
                    "secrets": self.secrets,
                    "clients": self.clients,
                    "missing_secrets": [key.name for key in self.missing_keys],
                    "missing_logins": self.missing_logins,
                    "connections": connected,
                    "rotate": self.to_rotate,
                    "commit": [str(file) for file in self.to_commit],
                    "ci": self.ci_line,
                    "diagnostics": [json_view.diagnostic(found) for found in self.diagnostics],
                }
            )
            return
        if self.statuses:
            status_view.statuses(output.out, self.statuses)
        if not self.is_encrypted:
            secrets_view.not_encrypted(output.err, self.app.paths)
        messages.diagnostics(output.err, self.diagnostics)
        if self.dry_run:
            for key in self.missing_keys:
                output.out.message(f"It would ask for {key.name}, for {key.users}.")
            output.hint(f"Nothing was written or started. {again} does it.")
        elif not self.ok:
            unlocked = "Nothing is locked yet. " if role == "lead" and not self.ci_line else ""
            output.err.message(f"{unlocked}Once that is mended, run {again} again.")
        else:
            linked = ", ".join(client["client"] for client in self.clients)
            sentence = f"{text.count(len(self.servers), 'server')} set up{linked and f', for {linked}'}."
            output.out.message(Styled("✓ ", "good"), sentence)
            if self.ci_line:
                team_view.for_the_lead(output.out, self.to_commit, self.ci_line)
            elif not team.is_locked(self.app.paths):
                lead = hints.command("setup", "--project", "CLIENT")
                output.hint(f"The list is not locked. {lead} gives it to a client, and locks it.")
