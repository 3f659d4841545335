"""Questions for the user in the middle of a call: an approval, or input that the server wants."""

import asyncio
from collections.abc import Callable
from typing import Any

from mcpctl import masking
from mcpctl.base import streams, text
from mcpctl.base.text import Json
from mcpctl.policy.gate import Answer, Decision, Subject
from mcpctl.tools import arguments
from mcpctl.tools.schema.summary import Shape
from mcpctl.ui.output import Stream, Styled
from mcpctl.ui.prompts.stdin import read_line


class TerminalPrompts:
    def __init__(
        self,
        stream: Stream,
        *,
        accept_defaults: bool = False,
        before_prompt: Callable[[], None] = lambda: None,
    ) -> None:
        """`before_prompt` clears whatever is being drawn on the terminal."""
        self._stream = stream
        self._accept_defaults = accept_defaults
        self._before_prompt = before_prompt
        self._is_interactive = stream.is_terminal and streams.is_terminal(0)
        self._one_at_a_time = asyncio.Lock()

    async def _ask(self, question: str) -> str | None:
        self._stream.write(f"{self._stream.clean(question)} ")
        return await read_line()

    async def approve(self, subject: Subject, given: dict[str, Any], decision: Decision) -> Answer | None:
        if not self._is_interactive:
            return None
        async with self._one_at_a_time:
            self._before_prompt()
            self._stream.message(Styled("Approval needed", "warn"), f" because of {decision.cause}")
            if subject.server:
                self._stream.line("  server     ", Styled(subject.server.name, "name"))
            self._stream.line("  tool       ", Styled(subject.tool or subject.name, "name"))
            for number, line in enumerate(text.to_json(masking.mask_setting(given)).splitlines()):
                self._stream.line("             " if number else "  arguments  ", line)
            always = "[a]lways, " if "always" in decision.answers else ""
            answer = (await self._ask(f"Run it? [o]nce, {always}[N]o:") or "").strip().lower()
        if answer in ("o", "once", "y", "yes"):
            return "once"
        if always and answer in ("a", "always"):
            return "always"
        return "no"

    async def elicit(self, server: str, params: Json) -> Json:
        async with self._one_at_a_time:
            self._before_prompt()
            self._stream.line(Styled(f'Server "{server}" asks:', "warn"))
            for line in str(params.get("message", "")).splitlines():
                self._stream.message(f"  {line}")
            if params.get("mode") == "url":
                self._stream.line(f"  {params.get('url')}")
                if not self._is_interactive:
                    return self._decline("there is no terminal to confirm it on")
                return await self._confirm("Open that URL yourself. Go on?", {})
            form = Shape.of(params.get("requestedSchema"))
            if self._accept_defaults or not self._is_interactive:
                defaults = form.defaults
                missing = [name for name in form.required if name not in defaults]
                if self._accept_defaults and not missing:
                    self._stream.line(Styled("Accepted the defaults.", "dim"))
                    return {"action": "accept", "content": defaults}
                if not self._is_interactive:
                    why = (
                        f"{', '.join(missing)} has no default"
                        if self._accept_defaults
                        else "--accept-defaults was not given"
                    )
                    return self._decline(f"there is no terminal, and {why}")
            return await self._fill_form(form)

    def _decline(self, why: str) -> Json:
        self._stream.message(Styled(f"Declined: {why}.", "warn"))
        return {"action": "decline"}

    async def _confirm(self, question: str, accepted: Json) -> Json:
        answer = await self._ask(f"{question} [y/N]")
        if answer is None:
            return {"action": "cancel"}
        return (
            {"action": "accept", **accepted}
            if answer.strip().lower() in ("y", "yes")
            else {"action": "decline"}
        )

    async def _fill_form(self, form: Shape) -> Json:
        content: Json = {}
        if (consent := await self._confirm("Answer it?", {"content": content}))["action"] != "accept":
            return consent
        for name, field in form.properties.items():
            default = field.first("default")
            if about := field.first("description") or field.first("title"):
                self._stream.message(Styled(f"  {about}", "dim"))
            shown = f" [{text.to_json(default, indent=None)}]" if default is not None else ""
            while name not in content:
                typed = await self._ask(
                    f"  {name}{'' if name in form.required else '?'} ({field.describe()}){shown}:"
                )
                if typed is None:
                    return {"action": "cancel"}
                if not typed and default is None and name not in form.required:
                    break
                if not typed and default is not None:
                    content[name] = default
                elif typed:
                    content |= self._read_field(name, field, typed)
        return consent

    def _read_field(self, name: str, field: Shape, typed: str) -> Json:
        """Returns {name: value}. For invalid input, prints the error and returns {}."""
        is_list = field.types == ["array"] and not typed.startswith("[")
        words = [word.strip() for word in typed.split(",")] if is_list else [typed]
        try:
            return arguments.build({"properties": {name: field.schemas[0]}}, {}, {name: words})
        except arguments.ArgumentError as error:
            self._stream.message(Styled(f"  {error.message}", "warn"))
            return {}
