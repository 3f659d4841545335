"""The manager's modal screens. Each gives None when it is dismissed with Escape."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static

from mcpctl import masking
from mcpctl.base.text import to_json
from mcpctl.errors import McpctlError
from mcpctl.tools import arguments
from mcpctl.tools.schema.summary import Shape
from mcpctl.tui.plain_text import plain
from mcpctl.ui.views.catalog import first_line

T = TypeVar("T")


class _Dialog(ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss", "Close")]

    def __init__(self, title: str) -> None:
        super().__init__()
        self._heading = title

    def frame(self) -> Vertical:
        box = Vertical(classes="dialog")
        box.border_title = plain(self._heading)
        box.border_subtitle = "Esc closes"
        return box


class Choice(_Dialog[str]):
    """A text and some buttons. The last one has the focus, so it must be the harmless one."""

    def __init__(self, title: str, body: Text, *choices: str) -> None:
        super().__init__(title)
        self._body = body
        self._choices = choices or ("close",)

    def compose(self) -> ComposeResult:
        with self.frame() as box:
            if len(self._choices) > 1:
                box.border_subtitle = f"y: {self._choices[0]}, n: {self._choices[-1]}"
            with VerticalScroll(classes="body"):
                yield Static(self._body, id="text")
            with Horizontal(classes="buttons"):
                yield from (Button(choice.title(), id=choice, compact=True) for choice in self._choices)

    def on_mount(self) -> None:
        self.query(Button).last().focus()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id)

    def key_y(self) -> None:
        if len(self._choices) > 1:
            self.dismiss(self._choices[0])

    def key_n(self) -> None:
        if len(self._choices) > 1:
            self.dismiss(self._choices[-1])

    def key_left(self) -> None:
        self.focus_previous(Button)

    def key_right(self) -> None:
        self.focus_next(Button)

    def key_down(self) -> None:
        self.query_one(VerticalScroll).scroll_page_down(animate=False)

    def key_up(self) -> None:
        self.query_one(VerticalScroll).scroll_page_up(animate=False)


class Form(_Dialog[dict[str, Any]]):
    """An input for each property of a JSON schema. It submits only valid values."""

    def __init__(
        self,
        title: str,
        intro: Text,
        schema: Mapping[str, Any],
        check: Callable[[dict[str, Any]], object] = dict,
    ) -> None:
        super().__init__(title)
        self._intro = intro
        self._schema = schema
        self._shape = Shape.of(schema)
        self._check = check

    def compose(self) -> ComposeResult:
        with self.frame():
            with VerticalScroll(classes="body", can_focus=False):
                if self._intro:
                    yield Static(self._intro, classes="intro")
                for name, field in self._shape.properties.items():
                    label = plain(f"{name}{' *' if name in self._shape.required else ''}", "bold")
                    about = f"  {field.describe()}  {first_line(field.first('description'))}"
                    yield Static(Text.assemble(label, plain(about, "not bold dim")), classes="label")
                    default = field.first("default")
                    hint = "" if default is None else plain(to_json(default, indent=None)).plain
                    yield Input(placeholder=hint, name=name, compact=True)
            yield Static(id="problem")
            with Horizontal(classes="buttons"):
                yield Button("Submit", id="submit", compact=True)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.on_button_pressed()

    def on_button_pressed(self) -> None:
        texts = {field.name or "": [field.value] for field in self.query(Input) if field.value}
        try:
            self._check(values := arguments.build(self._schema, {}, texts))
        except McpctlError as error:
            self.query_one("#problem", Static).update(plain(masking.mask(error.message), "red"))
        else:
            self.dismiss(values)
