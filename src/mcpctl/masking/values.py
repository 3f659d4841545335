"""Judging one value: whether it is random, a word, a path or a reference, and so whether it is a secret."""

import re
from collections.abc import Iterator

from mcpctl.masking.names import NameHint, hint_in
from mcpctl.masking.spans import MASK, Grade, Span

# Stands for each character of a reference to a variable, so that positions stay the same.
BLANK = "\0"
MIN_RANDOM_LENGTH = 16
_MIN_DISTINCTIVE_LENGTH = 10
# Beside a reference, shorter text is only glue, as the colon of "${USER}:${PASSWORD}" is.
_MIN_BESIDE_REFERENCE = 8

_REFERENCE = (
    r"(\$\{[\w:]{1,128}?:-)([^{}]*+)\}|\$?\{\{[^{}]*+\}\}|\$\{[^{}]*+\}|\{(?:env|file):[^{}]*+\}"
    r"|(?<!\w)(?:\$\([^()]*+\)|%[A-Z][A-Z_]{2}\w*+%)|\$env:\w++(?! ?=)"
    r"""|(?<![^\s"'=:])\$(?:[A-Z]++|[A-Z][A-Z0-9]*+_[A-Z0-9_]++)(?![^\s"'@;&,/\\])"""
)
_PLACEHOLDER = (
    r"<[A-Za-z][A-Za-z _.'-]*+>|\{[a-z_-]++\}|\{[A-Z_]++\}|\[[A-Z_]++\]"
    r"|(?i:your[-_ ][a-z_ -]*?(?:key|token|secret|password|here))"
)
_NO_VALUE = frozenset(
    {MASK, "", "true", "false", "yes", "no", "on", "off", "none", "null", "undefined", "oauth"}
)
SCHEME = r"(?i:bearer|basic|token|bot|api-?key|key|app|ssws|oauth|digest|sentry-bearer|[a-z-]{1,20}-(?:key|\w*token))"
_FILE_ENDINGS = (
    ".json",
    ".pem",
    ".key",
    ".p8",
    ".p12",
    ".pfx",
    ".crt",
    ".txt",
    ".yaml",
    ".yml",
    ".toml",
    ".env",
)


def blank_references(text: str) -> str:
    """Blank out "${TOKEN}" and the like. The default of "${TOKEN:-abc}" stays, as it is literal."""

    def blank(match: re.Match[str]) -> str:
        return BLANK * len(match[1]) + match[2] + BLANK if match[1] else BLANK * len(match[0])

    return re.sub(_REFERENCE, blank, text) if "$" in text or "{" in text or "%" in text else text


def _is_word(letters: str) -> bool:
    lower = letters.lower()
    return (
        3 <= len(lower) <= 20 and bool(re.search("[aeiouy]", lower)) and not re.search("[^aeiouy]{5}", lower)
    )


def is_random(value: str, min_length: int = MIN_RANDOM_LENGTH) -> bool:
    """True for a key, a hash or a UUID; false for `getPackageDownloads` or `gr1_flux1_schnell_infer`."""
    if len(value) < min_length:
        return False
    runs = re.findall("[A-Za-z0-9]{8,}", value[:512])
    if (length := sum(map(len, runs))) < min_length * 3 // 4:
        return False
    # In one case, random letters often spell syllables. No name is this long without a break.
    if any(len(run) >= 24 and run in (run.lower(), run.upper()) and re.search(r"\d\D", run) for run in runs):
        return True
    pieces = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", " ".join(runs))
    return length < 3 * len(pieces) or sum(map(len, filter(_is_word, pieces))) < 0.55 * length


def is_distinctive(value: str) -> bool:
    """Whether no other text would hold it by chance. "postgres" and "admin12345" are not."""
    if len(value) < _MIN_DISTINCTIVE_LENGTH:
        return False
    return bool(re.search(r"[A-Za-z]\d++[A-Za-z]|\d{8}|[!#$%&*+?@^~]\w|\w[!#$%&*+?@^~]", value)) or is_random(
        value
    )


def grade_of_credential(value: str) -> Grade:
    """For a value that is a credential by its place, such as a login's token or a URL's password."""
    is_long = len(value) >= MIN_RANDOM_LENGTH
    return Grade.CERTAIN if is_long or is_distinctive(value) else Grade.GUESS


def _reads_as_name(value: str) -> bool:
    """PROJ-123, user_id, EnvironmentCredential or 4096."""
    part = r"(?:\d{1,8}|(?:[A-Z]?[a-z]{1,13}+|[A-Z]{1,13}+)(?:[A-Z][a-z]{2,13}+){0,4}+\d?)"
    return bool(re.fullmatch(rf"{part}(?:[-_. ]{part})?", value)) and not is_random(value)


def _is_location(value: str) -> bool:
    """A path or a URL. Base64 may start with a slash too."""
    if re.match(
        rf"[A-Za-z][\w+.:-]{{0,30}}://|[A-Za-z]:[\\/]|(?:~|\.\.?|{BLANK}++)[\\/]|\\\\\w|arn:aws", value
    ):
        return True
    if value.startswith("/") and re.fullmatch(r"[\w/. @-]++", value):
        return not (re.fullmatch("[A-Za-z0-9/]++", value) and is_random(value))
    return value.endswith(_FILE_ENDINGS) and re.fullmatch(r"[\w/\\. -]++", value) is not None


def looks_like_key(name: str, value: str, *, if_in_doubt: bool) -> bool:
    """By the value alone. `if_in_doubt` also takes ids, passwords and URLs with a random part."""
    text = blank_references(value)
    if not if_in_doubt:
        is_about = hint_in(name) is NameHint.NOT_SECRET
        return not is_about and not _is_location(text) and any(map(is_random, text.split()))
    if _is_location(text):
        return "://" in text and any(map(is_random, re.split("[/?&=]", text)))
    words = (word for word in text.split() if not re.fullmatch(r"[\w.+-]++@[\w-]++\.[\w.]++", word))
    return any(is_distinctive(word) or is_random(word, _MIN_DISTINCTIVE_LENGTH) for word in words)


def literal_parts(value: str) -> Iterator[tuple[int, str]]:
    """Each part of a value that is no reference, placeholder or switch, with its offset."""
    parts = list(re.finditer(f"[^{BLANK}]++", value))
    for part in parts:
        is_default = len(parts) == 1 and value.startswith(BLANK) and value[part.end() :] == BLANK
        is_glue = BLANK in value and not is_default and len(part[0]) < _MIN_BESIDE_REFERENCE
        if not (is_glue or part[0].strip().lower() in _NO_VALUE or re.fullmatch(_PLACEHOLDER, part[0])):
            yield part.start(), part[0]


def under_name(name: str, value: str) -> Iterator[Span]:
    """The value, without a scheme such as "Bearer", if its name makes it a secret."""
    if (hint := hint_in(name)) <= NameHint.NOTHING:
        return
    scheme = r"[A-Za-z][A-Za-z-]{1,30}(?= )|" * (hint is NameHint.CREDENTIAL) + SCHEME
    lead = re.match(rf"\s*+(?:(?:{scheme})(?: ++|$))?", value)
    start = lead.end() if lead else 0
    if start == len(value) and hint is NameHint.SECRET and "auth" not in name.lower():
        start = len(value) - len(value.lstrip())  # the password is "token"
    value = value[start:].rstrip()
    # "/hunter2" is more likely a password than a file.
    is_one_word = hint >= NameHint.SECRET and name != "PWD" and re.fullmatch(r"/\w++", value)
    if _is_location(value) and not is_one_word:
        return
    for offset, part in literal_parts(value):
        if (grade := _grade(hint, part)) is not None:
            yield Span(start + offset, start + offset + len(part), grade)


def _grade(hint: NameHint, value: str) -> Grade | None:
    if hint is NameHint.CREDENTIAL:
        return grade_of_credential(value)
    if hint is NameHint.SECRET:
        is_phrase = value.count(" ") >= 11  # a wallet's twelve words
        return Grade.CERTAIN if is_phrase or is_distinctive(value) else Grade.GUESS
    if hint is NameHint.IF_RANDOM:
        return Grade.UNNAMED if re.fullmatch(r"[\w+/=.%-]++", value) and is_random(value) else None
    if _reads_as_name(value):
        return None
    return Grade.CERTAIN if is_random(value) else Grade.GUESS
