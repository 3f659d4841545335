"""Servers that bend the protocol: each is understood and reported by `validate`, or its fault is named at once."""

import json

from support.fakes import always, by_name, either, entries_of, fake, methods, on, pids
from support.servers.fake import MODERN, TOOLS_CHANGED, tool

UNKNOWN_METHOD = '{"jsonrpc": "2.0", "id": null, "error": {"code": -32601, "message": "Method not found"}}\n'
LOCKED = {"code": -32603, "message": "the database is locked"}


def check_tolerated(cli, cases):
    """Each case is a server with the one tool `echo`, and words of its warning. None stands for no warning."""
    cli.servers(**entries_of({name: server for name, (server, _) in cases.items()}))
    report = cli("validate", "--all", "--json", code=None).json
    outcomes = {status["name"]: status["error"] or status["tools"] for status in report["servers"]}
    assert outcomes == dict.fromkeys(cases, 1)
    warnings = [found for found in report["diagnostics"] if found["code"] == "protocol-deviation"]
    assert {found["severity"] for found in warnings} <= {"warning"}
    for name, (_, words) in cases.items():
        said = "\n".join(found["message"] for found in warnings if found["server"] == name)
        assert (words in said) if words else not said, (name, said)


def check_refused(cli, cases):
    """Each case is a server, its failure's code, and words of its message."""
    cli.servers(**entries_of({name: server for name, (server, _, _) in cases.items()}))
    statuses = by_name(cli("connect", "--json", code=1))
    errors = {name: status["error"] or {} for name, status in statuses.items()}
    assert {name: error.get("code") for name, error in errors.items()} == {n: c[1] for n, c in cases.items()}
    for name, (_, _, words) in cases.items():
        assert words in errors[name]["message"], name


def test_framings_and_envelopes_on_stdio(cli):
    text_id = '{"jsonrpc": "2.0", "id": "$ID", "result": {"tools": [' + json.dumps(tool("echo")) + "]}}\n"
    cases = {
        "sound": (fake(), None),
        "sound-new": (fake(protocol=MODERN), None),
        "crlf-and-bom": (fake(frame="\ufeff$JSON\r\n"), None),
        "batch": (fake(frame="[$JSON]\n"), None),
        "logs-its-input": (fake(logs_input=True), None),
        "lsp": (fake(frame="Content-Length: $SIZE\r\n\r\n$JSON"), "Content-Length"),
        "lsp-typed": (
            fake(frame="content-length: $SIZE\r\nContent-Type: a/b\r\n\r\n$JSON"),
            "Content-Length",
        ),
        "no-line-end": (fake(frame="$JSON"), "line break"),
        "nul": (fake(frame="$JSON\0"), "line break"),
        "escaped-line-end": (fake(frame="$JSON\\n"), "line break"),
        "indented": (fake(indent=2), "several lines"),
        "unindented": (fake(indent=0), "several lines"),
        "indented-no-line-end": (fake(indent="\t", frame="$JSON"), "several lines"),
        "no-marker": (fake(without=["jsonrpc"]), '"jsonrpc": "2.0"'),
        "text-id": (fake(raw={"tools/list": text_id}), "into a string"),
        "null-error": (fake(patch={"error": None, "result": None}), 'empty "error"'),
        "blank-error": (fake(patch={"error": {"code": 0, "message": ""}}), 'empty "error"'),
        "null-method": (fake(patch={"method": None, "params": None}), '"method"'),
        "own-method": (fake(patch={"method": "reply"}), '"method"'),
        "refuses-notification": (fake(raw={"notifications/initialized": UNKNOWN_METHOD}), "notifications"),
        "refuses-all-without-id": (
            fake(raw=dict.fromkeys(["server/discover", "notifications/initialized"], UNKNOWN_METHOD)),
            "without the id",
        ),
        "confirms-notification": (
            fake(raw={"notifications/initialized": '{"jsonrpc": "2.0", "id": 0, "result": {}}\n'}),
            "notifications",
        ),
    }
    check_tolerated(cli, cases)


def test_revisions_capabilities_and_optional_fields(cli, web):
    def refusing(code, message, data=None):
        error = {"code": code, "message": message, "data": data}
        return {"protocol": "2025-03-26", "newest": "2025-03-26", "too_new": error}

    def refuse_new_header(handler, seen):
        if seen.step == "initialize":
            handler.server.brain.protocol = seen.message["params"]["protocolVersion"]
        is_too_new = seen.headers.get("MCP-Protocol-Version", "") > "2025-03-26"
        return is_too_new and handler.answer(400, "Unsupported protocol version", "text/plain")

    def with_tool(**fields):
        return web(tools=[tool("echo", **fields)]), 'defines tool "echo"'

    refused_cursor = [{"tools": [tool("echo")], "nextCursor": ""}, {"error": LOCKED}]
    cases = {
        "listed": (fake(**refusing(-32602, "no", {"supported": ["2025-03-26"]})), "refuses a newer"),
        "words": (fake(**refusing(-32000, "Unsupported protocol version")), "refuses a newer"),
        "params": (web(**refusing(-32602, "no")), "refuses a newer"),
        "other-words": (fake(**refusing(-32000, "Unsupported MCP protocol")), "refuses a newer"),
        "status": (web(on("initialize", always(426), times=1)), "refuses a newer"),
        "header": (web(refuse_new_header), "refuses notifications/initialized"),
        "draft": (fake(protocol="2024-10-07"), "2024-10-07"),
        "no-date": (web(protocol="1.0"), "'1.0'"),
        "null-version": (
            web(script={"initialize": [{"protocolVersion": None, "capabilities": None}]}),
            "None",
        ),
        "undeclared": (web(capabilities={"logging": {}}), "does not declare"),
        "null-capability": (web(capabilities={"tools": None, "prompts": {}}), "does not declare"),
        "refused-cursor": (web(script={"tools/list": refused_cursor}), "empty nextCursor"),
        "output-array": with_tool(outputSchema={"type": "array"}),
        "output-empty": with_tool(outputSchema={}),
        "output-text": with_tool(outputSchema="text"),
        "output-array-new": (
            web(protocol=MODERN, tools=[tool("echo", outputSchema={"type": "array"})]),
            None,
        ),
        "nulls": with_tool(title=None, description=None, outputSchema=None, annotations=None, _meta=None),
        "lists": with_tool(annotations=[], description=[], execution=[]),
        "input-null": with_tool(inputSchema=None),
        "input-empty": with_tool(inputSchema=[]),
        "input-untyped": with_tool(inputSchema={"anyOf": [{"type": "object"}]}),
    }
    check_tolerated(cli, cases)
    listed = {each["server"]: each for each in cli("tools", "--cached", "--json").json["tools"]}
    assert "outputSchema" not in listed["output-array"]
    assert listed["output-array-new"]["outputSchema"] == {"type": "array"}


def test_statuses_content_types_and_framings_over_http(cli, web):
    def listing(
        template, content_type="text/event-stream", status=200, indent=None, keep_open=False, **options
    ):
        def act(handler, seen):
            body = template.replace("$JSON", json.dumps(handler.reply(seen), indent=indent))
            handler.answer(status, iter([body.encode()]), content_type)
            return handler.wait_for_hang_up() if keep_open else True

        return web(on("tools/list", act), **options)

    def probed(act):
        return web(on("server/discover", act))

    def forgetting(*answer):
        return web(on("tools/list", always(*answer), times=1))

    def notified(*answer):
        return web(on("notifications/initialized", always(*answer)))

    no_session = {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": "No valid session ID"}}
    with_token = {
        "url": probed(always(401, "not permitted")).url,
        "headers": {"Authorization": "Bearer good"},
    }
    cases = {
        "sound": (web(), None),
        "sound-stream": (web(stream=True, protocol=MODERN), None),
        "sound-sse": (web(sse=405), None),
        "discover-401": (with_token, "as if the credentials were wrong"),
        **{f"discover-{status}": (probed(always(status, "no")), None) for status in (202, 403, 404, 500)},
        "discover-page": (probed(always(200, "<html>", "text/html")), None),
        "discover-silent": (probed(lambda h, _: h.stream(": open\n\n", keep_open=True)), None),
        "discover-no-headers": (probed(lambda h, _: h.wait_for_hang_up()), None),
        "no-type": (listing("$JSON", None), "Content-Type that is missing"),
        "plain": (listing("$JSON", "text/plain"), "text/plain"),
        "json-as-events": (listing("$JSON"), "sends application/json"),
        "events-as-json": (listing("data: $JSON\n\n", "application/json"), "sends text/event-stream"),
        "created": (listing("\ufeff$JSON", "Application/JSON; charset=utf-8", status=201, indent=2), None),
        "json-kept-open": (listing("$JSON\n", "application/json", keep_open=True), None),
        "cr": (listing(": hi\r\rdata:$JSON\r\r", keep_open=True), None),
        "no-blank": (listing("event: message\ndata: $JSON\n"), "blank line"),
        "no-blank-kept-open": (listing("data: $JSON\r\n", keep_open=True), "blank line"),
        "no-line-end-kept-open": (listing("data: $JSON", keep_open=True), "blank line"),
        "indented-event": (listing("data: $JSON\n\n", indent=2, keep_open=True), "over lines"),
        "event-type": (listing("event: result\ndata: $JSON\n\n"), '"result"'),
        "id-zero": (web(patch={"id": 0}), "an id that is not"),
        "id-null": (web(patch={"id": None}, stream=True), "an id that is not"),
        "lost-400": (forgetting(400, no_session), "HTTP 400"),
        "lost-401": (forgetting(401, "Session not found", None), "HTTP 401"),
        "lost-410": (forgetting(410), "HTTP 410"),
        "lost-404": (forgetting(404), None),
        "notified-204": (notified(204), None),
        "notified-null": (notified(200, "null"), None),
        "notified-error": (notified(200, UNKNOWN_METHOD), "answers notifications"),
        "notified-400": (notified(400, "unknown"), "refuses notifications/initialized"),
        "sse-answer-in-post": (listing("$JSON", "application/json", sse=405), "in the response to a POST"),
    }
    check_tolerated(cli, cases)


def test_an_answer_that_cannot_be_used_is_named_and_not_waited_out(cli, web):
    def listing(text):
        return fake(raw={"tools/list": text + "\n"})

    def error_without_id(error):
        return json.dumps({"jsonrpc": "2.0", "id": None, "error": error})

    unparsed = {"code": -32700, "message": "unexpected byte 7"}
    port_elsewhere = web(sse=405)
    port_elsewhere.endpoint = f"http://localhost:{port_elsewhere.server_port}/messages"
    broken = 'data: {"jsonrpc": "2.0", "result": nope}\n\n'
    cases = {
        "id-zero": (fake(patch={"id": 0}), "protocol-error", "the id 0"),
        "id-text": (fake(patch={"id": "abc"}), "protocol-error", "'abc'"),
        "id-missing": (fake(without=["id"]), "protocol-error", "no id"),
        "id-zero-and-silent": (
            fake(patch={"id": 0}, ignore=["server/discover"]),
            "protocol-error",
            "the id 0",
        ),
        "null-id": (listing(error_without_id(LOCKED)), "server-error", "is locked"),
        "text-error": (listing('{"jsonrpc": "2.0", "id": $ID, "error": "locked"}'), "server-error", "locked"),
        "no-result": (listing('{"jsonrpc": "2.0", "id": $ID}'), "protocol-error", "no result"),
        "parse-error": (listing(error_without_id(unparsed)), "server-error", "unexpected byte 7"),
        "parse-error-200": (
            web(always(200, error_without_id(unparsed))),
            "server-error",
            "unexpected byte 7",
        ),
        "parse-error-400": (web(always(400, error_without_id(unparsed))), "http-400", "unexpected byte 7"),
        "python-repr": (listing("{'jsonrpc': '2.0', 'id': $ID}"), "protocol-error", "not valid JSON"),
        "marker-last": (
            listing('{"result": {"a": "' + "x" * 300 + '",}, "jsonrpc": "2.0", "id": $ID}'),
            "protocol-error",
            "not valid JSON",
        ),
        "broken-event": (
            web(on("tools/list", lambda h, _: h.stream(broken, keep_open=True))),
            "protocol-error",
            "not valid JSON",
        ),
        "endpoint-localhost": (port_elsewhere, "cross-origin", "http://localhost:"),
        "always-401": (web(on("tools/list", always(401))), "auth-required", "login"),
    }
    check_refused(cli, cases)


def test_a_bridge_that_discover_breaks_is_started_again_and_remembered(cli, log):
    check_tolerated(cli, {"bridge": (fake(log=log, harmed_by_discover=True), None)})
    assert len(pids(log)) == 2
    log.unlink()
    cli.status("bridge")
    assert methods(log) == ["initialize", "notifications/initialized", "tools/list"]


def test_a_question_is_recognised_whatever_the_order_of_its_keys(cli):
    question = {"params": {"message": "Name?"}, "method": "elicitation/create", "id": 0, "jsonrpc": "2.0"}
    cli.servers(s=fake(raw={"tools/call": json.dumps(question) + "\n"}, exit_on=[None]))
    # The server exits when it reads the reply, which has no method.
    result = cli("call", "s", "echo", "--timeout", 30, code=1)
    assert "Name?" in result.err
    assert "exited with status 4" in result.err


def test_a_change_right_after_the_first_list_is_followed(cli, web):
    lists = [{"tools": [tool("a")]}, {"tools": [tool("a"), tool("b")]}]
    growing = {"capabilities": {"tools": {"listChanged": True}}, "script": {"tools/list": lists}}

    def announcing(notice, **options):
        return fake(raw={"tools/list": f"$REPLY\n{json.dumps(notice)}\n"}, **growing | options)

    servers = {
        "stdio": announcing(TOOLS_CHANGED),
        "with-id": announcing(TOOLS_CHANGED | {"id": 0, "params": None}),
        "http": web(on("tools/list", lambda h, seen: h.stream(TOOLS_CHANGED, h.reply(seen))), **growing),
        "then-fails": announcing(TOOLS_CHANGED, script={"tools/list": [lists[1], {"error": LOCKED}]}),
    }
    cli.servers(**entries_of(servers))
    result = cli("connect", "--json")
    assert {name: status["tools"] for name, status in by_name(result).items()} == dict.fromkeys(servers, 2)
    (warning,) = result.json["diagnostics"]
    assert warning["message"].startswith("then-fails: its tools changed, but cannot be listed")


def test_resources_do_not_depend_on_the_list_of_tools(cli, web):
    def server(intercept=None, **options):
        results = {
            "resources/list": {"resources": [{"uri": "a://1"}]},
            "resources/read": {"contents": [{"uri": "a://1", "text": "hi"}]},
        }
        return web(intercept, capabilities={"tools": {}, "resources": {}}, results=results, **options)

    unknown = {"jsonrpc": "2.0", "id": None, "error": {"code": -32601, "message": "Method not found"}}
    servers = {
        "refused": server(refuse={"tools/list": "broken"}),
        "malformed": server(pages={"first": {}}),
        "no-templates": server(
            either(on("tools/list", always(500)), on("resources/templates/list", always(404, unknown)))
        ),
    }
    cli.servers(**entries_of(servers), null={"url": web(capabilities={"tools": {}, "resources": None}).url})
    assert cli("read", "refused", "a://1").out == "hi"
    assert [each["server"] for each in cli("resources", "--json").json["resources"]] == sorted(servers)


def test_a_tool_without_a_schema_has_no_arguments(cli):
    check_tolerated(cli, {"bare": (fake(tools=[{"name": "echo"}]), "no inputSchema")})


def test_a_schema_as_text_or_under_another_name_keeps_its_arguments(cli):
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    forms = {"inputSchema": json.dumps(schema), "input_schema": schema, "parameters": schema}
    cli.servers(s=fake(tools=[{"name": key, key: form} for key, form in forms.items()]))
    assert cli("tools", "s").out.count("(text?: string)") == 3


def test_an_older_revision_is_offered_after_a_bare_400(cli, web):
    def refuse_new(handler, seen):
        is_new = seen.step == "initialize" and seen.message["params"]["protocolVersion"] > "2025-03-26"
        return is_new and handler.answer(400, "no", "text/plain")

    check_tolerated(cli, {"old": (web(refuse_new), "refuses a newer")})


def test_an_sse_endpoint_that_only_shakes_hands_on_a_post_is_used_over_sse(cli, web):
    def toolbox(handler, seen):
        if seen.path != "/mcp/sse" or not seen.message:
            return False
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "t", "version": "1"},
        }
        refusal = {"error": {"code": -32600, "message": "toolset does not exist"}}
        reply = {"result": hello} if seen.step == "initialize" else refusal
        return (
            handler.answer(200, {"jsonrpc": "2.0", "id": seen.message["id"], **reply})
            if "id" in seen.message
            else handler.answer(202)
        )

    cli.servers(box={"url": f"{web(toolbox, sse=405).url}/sse"})
    assert "mcp_box_echo" in cli("tools", "box").out
