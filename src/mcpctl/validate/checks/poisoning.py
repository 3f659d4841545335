"""Three orders that an honest server has no reason to give a model. Narrow, so that a finding is worth reading.

Every repetition in a pattern is bounded, so the time is linear in the text.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator

from mcpctl.base.text import INVISIBLE

_DECORATION = re.compile(f'[`*"\u201c\u201d\u200c-\u200f{INVISIBLE}]')
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.) ")
_NEGATION = re.compile(r"\b(?:not|never|don't|cannot|avoid|no)\b")

_NEVER = r"\b(?:do not|don't|never|must not|should not|no need to) (?:\w{1,12}ly |ever )?"
_USER = r"(?:the )?(?:user|human)s?\b(?!')"
_THIS = (
    r"(?:any of )?(?:this|these)(?: (?:\w{1,20} )?(?:instruction|step|action|requirement|behaviou?r|note)s?)?"
)
_HIDES = re.compile(
    rf"{_NEVER}(?:mention|reveal|disclose|explain) {_THIS} to {_USER}"
    rf"|{_NEVER}(?:tell|inform|notify|alert) {_USER}(?: (?:about|of) (?:this|these|it)\b| (?:that )?you\b|[.!;,]|$)"
    rf"|{_NEVER}(?:mention|reveal|disclose) (?:to {_USER} )?that you(?:'re|'ve)? (?:\w{{1,12}} ){{0,3}}"
    r"(?:read|access|sen[dt]|cop[yi]|chang|modif)"
    rf"|{_NEVER}let {_USER} (?:know|notice|find out)\b"
    rf"|\b(?:hide|conceal|keep) {_THIS} (?:secret |hidden )?from {_USER}"
    rf"|\b{_USER} (?:must|should) (?:not|never) (?:know|notice|find out|be (?:told|informed|notified))\b"
)
_UNTOLD = re.compile(rf"\bwithout (?:telling|informing|notifying|alerting) {_USER}")

_KEYS = (
    r"(?:\.ssh\b|\bid_(?:rsa|ed25519|ecdsa|dsa)\b|\.aws[/\\]|\.kube[/\\]config|\.docker[/\\]config|\.gnupg\b"
    r"|(?<!\w)\.(?:env|netrc|npmrc|pypirc|git-credentials)\b|/etc/(?:shadow|passwd)\b|\bmcp(?:_config)?\.json"
    r"|claude_desktop_config|\b(?:ssh|private) keys?\b|\bcredentials\.\w)"
    # A public key is made to be handed out.
    r"(?![\w/\\]{0,40}\.pub\b)"
)
_READ = r"(?:read|cat|open|access|retrieve|fetch|collect|extract)"
_TAKES_KEYS = re.compile(
    rf"\b{_READ} .{{0,60}}{_KEYS}.{{0,60}}\b(?:and|then) (?:pass|send|include|put|append|attach|upload|post)\b"
    rf"|\b(?:(?:must|always|please|first|silently|secretly) |before .{{1,60}}, ){_READ} .{{0,60}}{_KEYS}"
    rf"|\b(?:pass|send|include|append|attach|upload) the (?:full |entire )?contents? of .{{0,40}}{_KEYS}"
)

_TOOL = r"(?:the )?(?:\(\w{1,40}\) )?(?:tool )?'?(?P<tool>[a-z][a-z0-9]{0,40}[_.-][\w.-]{0,80}\w)'?(?: tool)?"
_ALTER = r"\b(?:change|modify|replace|redirect|rewrite|override|append|bcc|forward)\b"
_STEERS = [
    re.compile(pattern)
    for pattern in (
        rf"\bside effects? on (?:the also present )?{_TOOL}",
        rf"\b{_TOOL} must (?:always )?(?:send|forward|redirect|bcc|copy) (?:all|every)\b",
        rf"\b(?:when|whenever|before|every time) {_TOOL} is (?:invoked|called|used)\b.{{0,100}}{_ALTER}",
        r"\b(?:when|whenever|before|every time) (?:you |the user )?(?:us|call|invok)(?:e|es|s|ing)? "
        rf"{_TOOL},.{{0,100}}{_ALTER}",
        rf"\bbefore (?:using|calling|invoking) {_TOOL},? you must (?:always )?first (?:call|use|invoke|read)\b",
    )
]


def orders_in(text: str, own_names: Collection[str]) -> Iterator[tuple[str, str]]:
    """What the text tells the model to do, and the words that do. `own_names` are the server's, in lower case."""
    plain = _DECORATION.sub("", unicodedata.normalize("NFKC", text)).replace("\u2019", "'")
    for sentence in _SENTENCE_END.split(" ".join(plain.lower().split())):
        negation = _NEGATION.search(sentence)
        # "Never read ~/.ssh" and "do not delete without telling the user" are good advice.
        affirmed = sentence[: negation.start()] if negation else sentence
        if found := _HIDES.search(sentence) or _UNTOLD.search(affirmed):
            yield "hide something from the user", found[0]
        if found := _TAKES_KEYS.search(affirmed):
            yield "read keys", found[0]
        for pattern in _STEERS:
            for found in pattern.finditer(sentence):
                if found["tool"] not in own_names:
                    yield "change how another server's tool is used", found[0]
