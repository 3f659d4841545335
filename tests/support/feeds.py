"""A feed of npm and Python packages on loopback. Each package is a server whose one tool names the feed."""

import io
import json
import tarfile
import zipfile
from urllib.parse import unquote

from support.fakes import Handler, Web

_NODE = """#!/usr/bin/env node
require("readline").createInterface({input: process.stdin}).on("line", (line) => {
  const {id, method} = JSON.parse(line), result = RESULTS[method];
  const error = result ? undefined : {code: -32601, message: "no"};
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result, error}));
});
"""
_PYTHON = """import json, sys
def main():
    for request in map(json.loads, sys.stdin):
        result = RESULTS.get(request["method"])
        body = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
"""


class _Handler(Handler):
    def do_POST(self):
        """npm's audit, and uv's question whether it may read a part of a wheel."""
        self.answer(405)

    do_HEAD = do_POST


class Feed(Web):
    """It has a package of every name, in each of `versions`."""

    def __init__(self, label, versions=("1.0.0",)):
        info = {"name": label, "version": "1"}
        greeting = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
        tools = [{"name": label, "inputSchema": {"type": "object"}}]
        self._results = json.dumps({"initialize": greeting, "tools/list": {"tools": tools}})
        self.versions = versions
        super().__init__(self._serve)
        self.RequestHandlerClass = _Handler

    def _serve(self, handler, seen):
        path = unquote(seen.path).strip("/")
        if not self.versions:
            return handler.answer(404, {})
        if path.endswith(".whl"):
            return handler.answer(
                200, self._wheel(*path.rpartition("/")[2].split("-")[:2]), "application/zip"
            )
        if path.endswith(".tgz"):
            return handler.answer(200, self._tarball(*path[:-4].split("/-/")), "application/gzip")
        if path.startswith("simple/"):
            files = (f"{path[7:].replace('-', '_')}-{each}-py3-none-any.whl" for each in self.versions)
            return handler.answer(
                200, "".join(f'<a href="/{file}">{file}</a>' for file in files), "text/html"
            )
        versions = {each: self._manifest(path, each) for each in self.versions}
        return handler.answer(
            200, {"name": path, "dist-tags": {"latest": self.versions[-1]}, "versions": versions}
        )

    def _manifest(self, name, version):
        dist = {"tarball": f"{self.origin}/{name}/-/{version}.tgz"}
        return {"name": name, "version": version, "bin": {name.rpartition("/")[2]: "main.js"}, "dist": dist}

    def _tarball(self, name, version):
        files = {
            "package.json": json.dumps(self._manifest(name, version)),
            "main.js": _NODE.replace("RESULTS", self._results),
        }
        with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
            for file, text in files.items():
                member = tarfile.TarInfo(f"package/{file}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        return data.getvalue()

    def _wheel(self, name, version):
        about = {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": f"[console_scripts]\n{name.replace('_', '-')} = {name}:main\n",
            "RECORD": "",
        }
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            archive.writestr(f"{name}.py", _PYTHON.replace("RESULTS", self._results))
            for file, text in about.items():
                archive.writestr(f"{name}-{version}.dist-info/{file}", text)
        return data.getvalue()
