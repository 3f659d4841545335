"""Playwright's server keeps its page between commands."""

from support import real
from support.fakes import always


def test_a_kept_browser_keeps_its_page(cli, web):
    page = web(always(200, "<title>A kept page</title><h1>Still here</h1>", "text/html"))
    options = [
        "--headless",
        "--isolated",
        "--no-sandbox",
        "--executable-path",
        real.system_program("chromium"),
    ]
    # Chromium reaches only the page: its own requests go to a proxy that is this same loopback server.
    options += ["--proxy-server", page.origin]
    cli("add", "playwright", "--", *real.node_peer("playwright-mcp"), *options)

    assert "`mcpctl start playwright`" in cli("call", "playwright", "browser_navigate", f"url={page.url}").err
    assert "about:blank" in cli("call", "playwright", "browser_snapshot").out
    cli("start", "playwright")
    cli("call", "playwright", "browser_navigate", f"url={page.url}")
    assert "Still here" in cli("call", "playwright", "browser_snapshot").out
