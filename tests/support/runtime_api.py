"""A stand-in for Codewhale's Runtime API (0.9.10 or 0.10.3) on loopback. The prompt says how a turn goes."""

import itertools
import json
import threading
from urllib.parse import parse_qsl

from support.fakes import Web

TOKEN = "runtime-token-of-the-test"
# By version, the permission postures. A thread that names none gets the first.
POSTURES = {
    "0.9.10": ("ask", "auto_review", "full_access"),
    "0.10.3": ("accept_edits", "ask", "auto_review", "full_access"),
}
_numbers = itertools.count(1)


class Runtime(Web):
    """`before(handler, seen)` may answer a request first."""

    def __init__(self, workspace, token=TOKEN, version="0.10.3"):
        self.postures = POSTURES[version]
        self.workspace, self.token = str(workspace), token
        self.models = {"deepseek": ["auto", "deepseek-v4-pro", "deepseek-v4-flash"]}
        self.provider_name = None  # set for a provider that the user has named
        self.details = {}  # by thread id, the oldest first
        self.loaded = set()
        self.before = lambda handler, seen: False
        self._stopping = set()
        self._lock = threading.Lock()
        super().__init__(self._handle)

    @property
    def posts(self):
        return [(seen.path, seen.message) for seen in self.seen if seen.verb == "POST"]

    @property
    def turns(self):
        return [turn for detail in list(self.details.values()) for turn in detail["turns"]]

    def add_thread(self, **fields):
        thread = {
            "id": f"thr_{next(_numbers):08x}",
            "model": "deepseek-v4-pro",
            "model_provider": next(iter(self.models)),
            "workspace": self.workspace,
            "mode": "agent",
            "permission_posture": self.postures[0],
            "trust_mode": False,
            "auto_approve": False,
            "archived": False,
        } | fields
        lists = ("turns", "items", "pending_approvals", "pending_user_inputs")
        self.details[thread["id"]] = {"thread": thread, "latest_seq": 0} | {key: [] for key in lists}
        return thread

    def add_turn(self, thread_id, prompt, model="deepseek-v4-pro", posture=None):
        detail = self.details[thread_id] = self.details.pop(thread_id)
        turn = {
            "id": f"turn_{next(_numbers):08x}",
            "thread_id": thread_id,
            "status": "in_progress",
            "permission_posture": posture or detail["thread"]["permission_posture"],
            "effective_provider": detail["thread"]["model_provider"],
            "effective_model": model,
        }
        detail["turns"].append(turn)
        detail["thread"]["latest_turn_id"] = turn["id"]
        self.loaded.add(thread_id)

        def item(kind, text, status="completed"):
            row = {"turn_id": turn["id"], "kind": kind, "status": status}
            detail["items"].append(row | {"summary": text[:280], "detail": text})

        item("user_message", prompt)
        if prompt == "approve":
            request = {"id": "a1", "tool_name": "exec_shell", "description": "run make"}
            detail["pending_approvals"].append(request | {"turn_id": turn["id"]})
        elif prompt == "question":
            detail["pending_user_inputs"].append({"id": "q1", "turn_id": turn["id"], "request": {}})
        elif prompt == "fail":
            turn |= {"status": "failed", "error": f"the provider refused {self.token}"}
        elif prompt == "hang":
            item("agent_message", "so far")
            item("tool_call", "exec_shell started", "in_progress")
        else:
            item("agent_reasoning", "thinking")
            item("tool_call", "search: 3 results\na.py")
            item("file_change", "write_file failed: read-only", "failed")
            item("agent_message", f"you said {prompt}")
            turn["status"] = "completed"
        return turn

    def _handle(self, handler, seen):
        if self.before(handler, seen):
            return True
        with self._lock:
            if seen.headers.get("Authorization") == f"Bearer {self.token}":
                status, body = self._route(seen)
            else:
                status, body = 401, "runtime API bearer token required"
            text = json.dumps({"error": {"message": body, "status": status}} if status >= 400 else body)
        return handler.answer(status, text)

    def _route(self, seen):
        posture = (seen.message or {}).get("permission_posture")
        if posture and posture not in self.postures:
            return 400, f'unsupported permission posture "{posture}"'
        match seen.verb, *seen.path.partition("?")[0].split("/")[1:]:
            case "GET", "v1", "workspace", "status":
                return 200, {"workspace": self.workspace, "git_repo": False}
            case "GET", "v1", "providers":
                return 200, {
                    "current": next(iter(self.models)),
                    "providers": [
                        {"id": p, "model_provider_id": self.provider_name or p} for p in self.models
                    ],
                }
            case "GET", "v1", "providers", provider, "models":
                if provider not in self.models:
                    return 400, f"Unknown provider id '{provider}'"
                return 200, self._page_of_models(provider, dict(parse_qsl(seen.path.partition("?")[2])))
            case "GET", "v1", "threads":
                threads = [detail["thread"] for detail in reversed(self.details.values())]
                return 200, [thread for thread in threads if not thread["archived"]]
            case "POST", "v1", "threads":
                return 201, self.add_thread(**seen.message)
            case _, "v1", "threads", thread_id, *_ if thread_id not in self.details:
                return 404, f"Thread not found: {thread_id}"
            case "GET", "v1", "threads", thread_id:
                return 200, self._read(thread_id)
            case "POST", "v1", "threads", thread_id, "turns":
                if self._active(thread_id):
                    return 409, "Thread already has an active turn"
                turn = self.add_turn(thread_id, seen.message["prompt"], seen.message["model"], posture)
                return 201, {"thread": self.details[thread_id]["thread"], "turn": turn}
            case "POST", "v1", "threads", thread_id, "turns", turn_id, "interrupt":
                if thread_id not in self.loaded:
                    return 400, "Thread is not loaded"
                if not (turn := self._active(thread_id)) or turn["id"] != turn_id:
                    return 409, f"No active turn on thread {thread_id}"
                self._stopping.add(turn_id)
                return 200, turn
        return 404, "no such route"

    def _page_of_models(self, provider, query):
        names = self.models[provider] if query.get("model_provider_id") == self.provider_name else []
        start = int(query.get("cursor", "a+b=0").removeprefix("a+b="))
        page = {"provider": provider, "models": [{"id": name} for name in names[start : start + 100]]}
        return page | ({"nextCursor": f"a+b={start + 100}"} if names[start + 100 :] else {})

    def _active(self, thread_id):
        return next((t for t in self.details[thread_id]["turns"] if t["status"] == "in_progress"), None)

    def _read(self, thread_id):
        """An interrupted turn is seen running once more, as the real one may be."""
        detail = self.details[thread_id]
        snapshot = json.loads(json.dumps(detail))
        if (turn := self._active(thread_id)) and turn["id"] in self._stopping:
            turn["status"] = "interrupted"
            detail["pending_approvals"].clear()
        return snapshot
