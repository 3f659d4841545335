"""Secrets that show by their shape, with no name: a token's format, a private key, the parts of a URL."""

import re
from collections.abc import Iterator

from mcpctl.masking import values
from mcpctl.masking.spans import Grade, Span

# Few values pass this, so that most commands need not compile the next two.
MAY_HOLD_TOKEN = re.compile(r"[-_.][^\W_]{8}[\w-]{4}|AIza|ATATT|A[KS]IA|eyJ")
# Packages and tools start with these too, so the rest has to be random.
_PREFIXED = (
    r"(?a)(?<![A-Za-z0-9])(?:gh[pousr]_|github_pat_|gl(?:pat|sa)[-_]|xox[a-z]-|xapp-|(?:hf|npm)_(?=[^\W_]{30})"
    r"|ntn_|lin_api_|sbp_|sb_secret_|do[opr]_v1_|figd_|shp(?:at|ss)_|sk-|[sr]k_(?:live|test)_|whsec_|gsk_|xai-"
    r"|tvly-|pplx-|ctx7sk-|sntry[su]_|pypi-AgE|AIza|ya29\.|GOCSPX-|ATATT|PMAK-|tskey-|dckr_pat_|apify_api_"
    r"|hv[sb]\.|SG\.[\w-]{22}\.|pat[^\W_]{14}\.)([\w-]{16,}+)"
)
_EXACT = r"(?a)(?<![\w-])(?:A[KS]IA[0-9A-Z]{16}\b|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+)"
_PRIVATE_KEY = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----\s*+((?:[^-]|-(?!----))++)"
# The user may hold an @, and the password anything but a space. What follows "host:" may also be a port.
_URL_PASSWORD = r"""(?<!ssh)://[^\s/:"'\[]*+:(?![\d\0]++[/?#"',])([^\s/]+|[^\s@]{1,256})@(?!sha256:)(?=[\w\0\[(/%{<$]|$)"""
_OTHER_PASSWORDS = (
    # Go's user:password@tcp(host), and user:password@host:port
    r"""(?<![^\s="'])[\w.-]{1,64}+:(?!//)(\S{1,256})@(?!sha256:)(?:tcp\(|unix\(|[\w.-]{1,255}+:\d)""",
    # Oracle's user/password@host:1521
    r"""(?<![^\s="':])\w{1,64}+/([^\s/@]{1,256}+)@(?!sha256:)(?://)?[\w.-]{1,255}+:\d{4}""",
    # A token in place of the user
    r"""https?://([^\s/:@"']{16,}+):?@""",
)
_WEB_URL = r"""(?:http|ws)s?://([^\s/"'?#]*+)([^\s"'?#]*+)"""
_HOSTS_OF_IDS = (
    "github.com",
    "githubusercontent.com",
    "gitlab.com",
    "google.com",
    "notion.so",
    "microsoftonline.com",
)
_BEFORE_AN_ID = (
    r"(?:account|project|tenant|workspace|org|organization|team|app|commit|blob|tree|raw|file|doc)s?"
)
_MIN_PATH_SECRET_LENGTH = 20
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def by_shape(text: str) -> Iterator[Span]:
    if MAY_HOLD_TOKEN.search(text):
        for match in re.finditer(_PREFIXED, text):
            if values.is_random(match[1]):
                yield Span(*match.span(), Grade.CERTAIN)
        for match in re.finditer(_EXACT, text):
            yield Span(*match.span(), Grade.CERTAIN)
    if "-----BEGIN" in text:
        for match in re.finditer(_PRIVATE_KEY, text):
            yield Span(match.start(1), match.start(1) + len(match[1].rstrip()), Grade.CERTAIN)
    if re.search(r"[^\s/]@", text) and ":" in text:
        for pattern in (_URL_PASSWORD, *_OTHER_PASSWORDS):
            for match in re.finditer(pattern, text):
                for offset, part in values.literal_parts(match[1]):
                    start = match.start(1) + offset
                    yield Span(start, start + len(part), values.grade_of_credential(part))


def in_url_paths(text: str) -> Iterator[Span]:
    """A long random part of a path. Hosted servers and webhooks put their key there."""
    if "://" not in text:
        return
    for url in re.finditer(_WEB_URL, text):
        if len(url[2]) <= _MIN_PATH_SECRET_LENGTH or (url[1].endswith(_HOSTS_OF_IDS)):
            continue
        is_endpoint = re.search("mcp|sse|hook", url[0]) is not None
        start, before = url.start(2), ""
        for part in url[2].split("/"):
            if _is_key(part, is_endpoint) and not re.fullmatch(_BEFORE_AN_ID, before):
                yield Span(start, start + len(part), Grade.UNNAMED)
            start, before = start + len(part) + 1, part


def _is_key(part: str, is_endpoint: bool) -> bool:
    if not values.is_random(part, _MIN_PATH_SECRET_LENGTH) or not re.fullmatch(r"[\w=%:+~-]++", part):
        return False
    if (
        part.islower()
        and re.search("[a-z]{3}[-_][a-z]{3,}+[-_][a-z]{3}", part)
        and not re.fullmatch(_UUID, part)
    ):
        return False  # a name, such as "my-agent-project123123123"
    # Elsewhere, a UUID is an id and 40 hex digits are a commit.
    return not part.isdigit() and (is_endpoint or not re.fullmatch(f"{_UUID}|[0-9a-f]{{40}}", part))
