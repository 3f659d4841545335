"""An MCP registry on loopback, as the official API describes it."""

import json
from urllib.parse import parse_qsl, unquote, urlsplit

from support.fakes import Web

OFFICIAL = "io.modelcontextprotocol.registry/official"


def item(name, version="1.0.0", status="active", **server):
    fields = {"name": name, "description": f"About {name.rpartition('/')[2]}", "version": version, **server}
    return {"server": fields, "_meta": {OFFICIAL: {"status": status, "statusMessage": f"It is {status}."}}}


def package(identifier, version="1.0.0", kind="npm", **more):
    return {
        "registryType": kind,
        "identifier": identifier,
        "version": version,
        "transport": {"type": "stdio"},
        **more,
    }


def remote(url="https://example.com/mcp", **more):
    return {"type": "streamable-http", "url": url, **more}


class Registry(Web):
    """`items` are in the order of their publication. `before(handler, seen)` may answer a request first."""

    def __init__(self, items=(), **options):
        self.items, self.ignores_search, self.before = list(items), False, lambda handler, seen: False
        super().__init__(
            lambda handler, seen: self.before(handler, seen) or self._serve(handler, seen), **options
        )

    def _serve(self, handler, seen):
        url = urlsplit(seen.path)
        query, steps = dict(parse_qsl(url.query)), [unquote(step) for step in url.path.split("/")[1:]]
        visible = [
            each
            for each in self.items
            if query.get("include_deleted") == "true" or each["_meta"][OFFICIAL]["status"] != "deleted"
        ]
        latest = {each["server"]["name"]: each for each in visible}
        if steps == ["v0.1", "servers"]:
            return self._list(
                handler, query, latest.values() if query.get("version") == "latest" else visible
            )
        if len(steps) == 5 and steps[:2] == ["v0.1", "servers"] and steps[3] == "versions":
            exact = (
                each for each in visible if [each["server"]["name"], each["server"]["version"]] == steps[2::2]
            )
            if found := latest.get(steps[2]) if steps[4] == "latest" else next(exact, None):
                return handler.answer(200, found)
        return handler.answer(404, {"title": "Not Found", "status": 404, "detail": "Server not found"})

    def _list(self, handler, query, items):
        def cursor(each):
            return json.dumps([each["server"]["name"], each["server"]["version"]])

        if not 1 <= (limit := int(query.get("limit", 30))) <= 100:
            return handler.answer(422, {"title": "Unprocessable Entity", "status": 422})
        word = "" if self.ignores_search else query.get("search", "").lower()
        matching = (
            each
            for each in items
            if word in each["server"]["name"].lower() and cursor(each) > query.get("cursor", "")
        )
        page = sorted(matching, key=cursor)[:limit]
        # A full page always has a cursor, so the last one may be empty.
        more = {"nextCursor": cursor(page[-1])} if len(page) == limit else {}
        return handler.answer(200, {"servers": page, "metadata": {"count": len(page), **more}})
