"""The manager's dialogs for approvals, elicitations and logins."""

import asyncio
from typing import Any

from rich.text import Text
from textual.app import App
from textual.screen import Screen

from mcpctl import masking
from mcpctl.base.text import Json, to_json
from mcpctl.policy.gate import Answer, Decision, Subject
from mcpctl.services.calls.gated_calls import CallHandlers
from mcpctl.tools.schema.summary import Shape
from mcpctl.tui.dialogs import Choice, Form
from mcpctl.tui.plain_text import plain
from mcpctl.ui.browser import open_browser


async def ask(app: App[Any], screen: Screen[Any]) -> Any:
    """Show a dialog from any task, and take it down again if that task is cancelled."""
    answer: asyncio.Future[Any] = asyncio.get_running_loop().create_future()

    def on_dismiss(result: Any) -> None:
        if not answer.done():
            answer.set_result(result)

    app.push_screen(screen, on_dismiss)
    try:
        return await answer
    finally:
        if answer.cancelled() and app.is_running and screen.is_active:
            screen.dismiss()


def handlers(app: App[Any]) -> CallHandlers:
    async def approve(subject: Subject, arguments: Json, decision: Decision) -> Answer | None:
        server = f"server     {subject.server.name}\n" if subject.server else ""
        shown = to_json(masking.mask_setting(arguments))
        why = f"This call needs approval because of {decision.cause}."
        body = plain(f"{why}\n\n{server}tool       {subject.tool or subject.name}\narguments  {shown}")
        answer: Answer | None = await ask(app, Choice("Run it?", body, *decision.answers))
        return answer or "no"

    async def on_input(server: str, params: Json) -> Json:
        title, message = f'Server "{server}" asks', str(params.get("message", ""))
        if params.get("mode") == "url":
            answer = await ask(
                app, Choice(title, plain(f"{message}\n\n{params.get('url')}"), "accept", "decline")
            )
            return {"action": answer or "cancel"}
        schema = params.get("requestedSchema") or {}
        if (values := await ask(app, Form(title, plain(message), schema))) is None:
            return {"action": "decline"}
        return {"action": "accept", "content": Shape.of(schema).defaults | values}

    return CallHandlers(approve, on_input)


class ManagerLoginPrompts:
    """The prompts of an OAuth login. Closing the dialog cancels `task`."""

    def __init__(self, app: App[Any], task: "asyncio.Task[Any]") -> None:
        self._app = app
        self._task = task
        self._url = ""

    def open_url(self, url: str) -> None:
        self._url = url
        open_browser(url)

    def show_code(self, url: str, code: str) -> None:
        self.warn(f"Open {url} and confirm the code {code}.")

    def warn(self, message: str) -> None:
        self._app.notify(plain(masking.mask(message)).plain, severity="warning", markup=False)

    async def pasted_url(self) -> str | None:
        link = plain(self._url, masked=False)
        intro = Text.assemble("Finish the login in your browser, at:\n\n", link, "\n")
        field = {
            "type": "string",
            "description": "Only if the browser ends on a page that cannot be reached: its URL",
        }
        values = await ask(self._app, Form("Log in", intro, {"properties": {"redirect": field}}))
        if values is None:
            self._task.cancel()
            return None
        return str(values.get("redirect", ""))
