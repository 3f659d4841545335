"""Edits of a JSONC text that leave every other byte as it was."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from mcpctl.base.text import to_json
from mcpctl.errors import Code, McpctlError
from mcpctl.formats.encodable import require_encodable
from mcpctl.formats.json_nodes import Member, Node
from mcpctl.formats.jsonc import BOM, Document, KeyPath
from mcpctl.formats.splices import Splice, spliced


class Editor:
    """After each edit the text is parsed again. The edit fails unless it gives the intended value."""

    def __init__(
        self,
        text: str,
        path: Path,
        *,
        style_from: "Editor | None" = None,
        only: Sequence[KeyPath] | None = None,
    ) -> None:
        """`only` names the paths that will be edited, which spares reading the rest of a large file."""
        self.document = Document(text, path, only=only)
        line_end = re.search(r"\r\n?|\n", text)
        own_newline = line_end[0] if line_end else "\n"
        self._newline: str = style_from._newline if style_from else own_newline
        if self.document.root is None:
            separator = "" if text in ("", BOM) or text.endswith(("\n", "\r")) else self._newline
            self.document = Document(f"{text}{separator}{{}}{self._newline}", path, only=only)
        root = self._node(())
        first = self._indent_if_first_on_line(root.members[0].start) if root.members else None
        self._indent_unit: str = (
            style_from._indent_unit
            if style_from
            else (first or "").removeprefix(self._indent(root.start)) or "  "
        )

    @property
    def text(self) -> str:
        return self.document.text

    @property
    def value(self) -> Any:
        return self.document.value

    def set(self, path: KeyPath, value: Any) -> None:
        """Give the path this value. Missing parents are created, and an index past the end appends."""
        require_encodable(value, self.document.path)
        if member := self.document.member(path):
            splices = [(member.node.start, member.node.end, self._render(value, member.start))]
            self._node(path[:-1]).value[path[-1]] = value
            return self._apply(splices)
        parent = self.document.member(path[:-1])
        if len(path) > 1 and (parent is None or parent.node.value is None):
            return self.set(path[:-1], {path[-1]: value} if isinstance(path[-1], str) else [value])
        return self.add(path[:-1], {path[-1]: value})

    def add(self, path: KeyPath, values: Mapping[Any, Any]) -> None:
        """Append new members to the object or array at the path."""
        require_encodable(dict(values), self.document.path)
        container = self._node(path)
        splices = self._insertion(container, values)
        if isinstance(container.value, list):
            container.value.extend(values.values())
        else:
            container.value.update(values)
        self._apply(splices)

    def merge(self, path: KeyPath, value: Any) -> None:
        """Like `set`, but touch only what differs, so that comments inside the old value stay."""
        member = self.document.member(path)
        old = member.node.value if member else None
        if not path:
            old = self.value
        if isinstance(old, dict) and isinstance(value, dict):
            for key, item in value.items():
                self.merge((*path, key), item)
            for key in [key for key in old if key not in value]:
                self.remove((*path, key))
        elif isinstance(old, list) and isinstance(value, list) and old:
            length = len(old)
            for index, item in enumerate(value):
                self.merge((*path, index), item)
            for index in reversed(range(len(value), length)):
                self.remove((*path, index))
        elif member is None or to_json(old) != to_json(value):
            self.set(path, value)

    def remove(self, path: KeyPath) -> None:
        """Remove the path, and its duplicates. Comments beside it stay."""
        while member := self.document.member(path):
            container = self._node(path[:-1])
            splices = self._removal(container, member)
            del container.value[member.key]
            if earlier := [m for m in container.members if m.key == member.key and m is not member]:
                container.value[member.key] = earlier[-1].node.value
            self._apply(splices)
            if isinstance(member.key, int):
                break

    def remove_all(self, parent: KeyPath, keys: Collection[str]) -> None:
        """Like `remove` for each key of an object, but in one pass over all except its last member."""
        container = self._node(parent)
        last = container.members[-1] if container.members else None
        removed = [
            member for member in container.members if member.key in keys and member.key != (last and last.key)
        ]
        splices = [splice for member in removed for splice in self._removal(container, member)]
        for member in removed:
            container.value.pop(member.key, None)
        self._apply(splices)
        if last and last.key in keys:
            self.remove((*parent, last.key))

    def rename(self, path: KeyPath, key: str) -> None:
        if member := self.document.member(path):
            container = self._node(path[:-1]).value
            container[key] = container.pop(member.key)
            self._apply([(member.start, member.key_end, to_json(key))])

    def move_members(self, source: KeyPath, target: KeyPath) -> None:
        """Append one object's text, comments and all, to another's, and remove the emptied one."""
        old, new = self._node(source), self._node(target)
        moved = self.text[old.start + 1 : old.end - 1]
        inside = self.text[new.start + 1 : new.end - 1]
        # The target's last line may be a comment, so some line end must follow it.
        kept = len(inside.rstrip()) if moved.lstrip(" \t").startswith(("\r", "\n")) else len(inside)
        splices = [(old.start + 1, old.end - 1, ""), (new.start + 1 + kept, new.end - 1, moved)]
        if old.members and new.members and new.members[-1].comma is None:
            splices.insert(0, (new.members[-1].node.end, new.members[-1].node.end, ","))
        new.value.update(old.value)
        old.value.clear()
        self._apply(splices)
        self.remove(source)

    def rewrite_comments(self, splices: list[Splice]) -> None:
        """Fails if a splice changes anything but a comment."""
        if splices:
            self._apply(splices)

    def edit_each(self, edits: Mapping[KeyPath, Callable[["Editor"], None]]) -> None:
        """Edit several separate values, each as a small text of its own, and parse the whole only once."""
        splices = []
        for path, change in edits.items():
            node = self._node(path)
            indent = self._indent(node.start)
            part = Editor(indent + self.text[node.start : node.end], self.document.path, style_from=self)
            change(part)
            if (edited := part.text[len(indent) :]) != self.text[node.start : node.end]:
                splices.append((node.start, node.end, edited))
            self._node(path[:-1]).value[path[-1]] = part.value
        if splices:
            self._apply(splices)

    def _node(self, path: KeyPath) -> Node:
        member = self.document.member(path)
        if member:
            return member.node
        if path or self.document.root is None:
            raise KeyError(path)
        return self.document.root

    def _apply(self, splices: list[Splice]) -> None:
        """Splice the text, and check it against `self.value`, which the caller has already updated."""
        edited = Document(spliced(self.text, splices), self.document.path, only=self.document.only)
        if edited.value != self.value:
            raise McpctlError(
                Code.EDIT_FAILED, "the edit would not have had the intended result", "edit by hand"
            )
        self.document = edited

    def _line_start(self, offset: int) -> int:
        return self.text.rfind(self._newline[-1], 0, offset) + 1

    def _indent(self, offset: int) -> str:
        start = self._line_start(offset)
        return re.compile(r"[ \t]*").match(self.text, start)[0]  # type: ignore[index]

    def _indent_if_first_on_line(self, offset: int) -> str | None:
        indent = self._indent(offset)
        return indent if self._line_start(offset) + len(indent) == offset else None

    def _render(self, value: Any, key_offset: int) -> str:
        return self._layout(value, self._indent_if_first_on_line(key_offset))

    def _layout(self, value: Any, indent: str | None) -> str:
        """Format with one member per line. A list of scalars, or any value if `indent` is None, gets one line."""
        if not isinstance(value, dict | list):
            return to_json(value, indent=None)
        items = value.values() if isinstance(value, dict) else value
        is_flat_list = isinstance(value, list) and not any(isinstance(item, dict | list) for item in items)
        if indent is None or not items or is_flat_list:
            return to_json(value, indent=None)
        inner = indent + self._indent_unit
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        lines = ",".join(f"{self._newline}{inner}{self._member(key, item, inner)}" for key, item in pairs)
        opener, closer = "{}" if isinstance(value, dict) else "[]"
        return f"{opener}{lines}{self._newline}{indent}{closer}"

    def _member(self, key: str | int, value: Any, indent: str | None) -> str:
        return (f"{to_json(key)}: " if isinstance(key, str) else "") + self._layout(value, indent)

    def _insertion(self, container: Node, values: Mapping[Any, Any]) -> list[Splice]:
        closer = container.end - 1
        # Insert after any trailing comment, including the spaces that end a line comment.
        tail = self.text[
            container.members[-1].node.end if container.members else container.start + 1 : closer
        ]
        blank_tail = tail[len(tail.rstrip(" \t\r\n")) :]
        line_end = re.search(r"[\r\n]", blank_tail)
        end = closer - len(blank_tail) + (line_end.start() if line_end else 0)
        if not container.members:
            if isinstance(container.value, list) and not tail:
                return [(container.start, container.end, to_json(list(values.values()), indent=None))]
            outer = self._indent(container.start)
            inner = outer + self._indent_unit
            added = ",".join(f"{self._newline}{inner}{self._member(k, v, inner)}" for k, v in values.items())
            return [(end, end, added) if line_end else (end, closer, f"{added}{self._newline}{outer}")]
        last = container.members[-1]
        indent = self._indent_if_first_on_line(last.start)
        gap = " " if indent is None else self._newline + indent
        added = ",".join(gap + self._member(key, value, indent) for key, value in values.items())
        if indent is None:
            return [(last.node.end, last.node.end, "," + added)]
        if last.comma is not None:
            return [(end, end, added + ",")]
        return [(last.node.end, last.node.end, ","), (end, end, added)]

    def _removal(self, container: Node, member: Member) -> list[Splice]:
        start, end = member.start, member.node.end
        splices: list[Splice] = []
        if member.comma is not None and not self.text[end : member.comma].strip():
            end = member.comma + 1
        elif member.comma is not None:
            splices.append((member.comma, member.comma + 1, ""))
        elif len(container.members) > 1 and (comma := container.members[-2].comma) is not None:
            splices.append((comma, comma + 1, ""))
            if not self.text[comma + 1 : start].strip(" "):
                start = comma + 1
        is_alone = len(container.members) == 1
        if (
            is_alone
            and not (self.text[container.start + 1 : start] + self.text[end : container.end - 1]).strip()
        ):
            return [(container.start + 1, container.end - 1, "")]
        rest = re.compile(r"([ \t]*)(\r\n?|\n)?").match(self.text, end)
        if rest and rest[2] and self._indent_if_first_on_line(start) is not None:
            start, end = self._line_start(start), rest.end()
        elif rest and start == member.start:
            end = rest.end(1)
        return [*splices, (start, end, "")]
