"""What the name of a variable, key, flag or header says about its value."""

import re
from enum import IntEnum
from functools import lru_cache


class NameHint(IntEnum):
    # TOKEN_FILE, PROJECT_KEY: about a secret, or another sense of the word.
    NOT_SECRET = 0
    NOTHING = 1
    # SESSION, SEED: a secret if the value is long and random.
    IF_RANDOM = 2
    # LLM_KEY, AUTH: a secret unless the value reads as a name or a number.
    PERHAPS = 3
    SECRET = 4
    # Authorization: a secret by definition.
    CREDENTIAL = 5


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SECRET_KINDS_OF_KEY = _words("""
    api access secret private auth license licence signing encryption master app application admin service
    subscription client consumer session functions account shared write deploy hmac jwt webhook
""")
# Endings, so that DBPASSWORD and TS_AUTHKEY count too.
_PASSWORD_ENDINGS = ("password", "passwd", "passphrase", "passcode", "pwd", "pswd", "mnemonic", "seedphrase")
_SECRET_ENDINGS = ("token", "secret", "privkey", *(f"{kind}key" for kind in _SECRET_KINDS_OF_KEY))
_NOT_A_PASS = _words("bypass compass surpass overpass multipass lowpass highpass onepass lastpass askpass")
_SECRET_WORDS = _words("pat pw bearer cookie jwt totp nsec")
_PERHAPS_WORDS = _words("key auth authentication credential cred sig signature pin otp")
_IF_RANDOM_WORDS = _words("session sessionid sid seed salt pepper code license licence dsn sas webhook hmac")
_PAIRS = {
    ("seed", "phrase"): NameHint.SECRET,
    ("recovery", "phrase"): NameHint.SECRET,
    ("secret", "id"): NameHint.IF_RANDOM,
    ("session", "id"): NameHint.IF_RANDOM,
    ("api", "hash"): NameHint.IF_RANDOM,
}
# A last word that says where a secret is or how it is used.
_ABOUT = _words("""
    file filepath filename path dir directory folder url uri endpoint host server port env var variable name
    user username email id arn type mode method scope limit count timeout ttl enabled disabled required stdin
    provider format prefix region domain tenant realm audience issuer strategy algorithm length size source
    location field expiry expiration lifetime cache store storage backend version address command cmd helper
    sock socket policy flow scheme budget usage symbol error exception js ts mjs cjs py go rs json
""")
# The word before "key" or "token" when that is no secret.
_OTHER_SENSES = _words("""
    public pub publishable primary foreign partition sort range hash row cache project issue space object
    idempotency routing lookup group flag translation page next continuation pagination sync cancellation
    input output completion prompt total unexpected eos bos pad stop
""")
_SWITCHES = _words("no max min num use skip disable enable allow require ignore ask show has is")
# These tell one secret from another: API_KEY_PROD.
_VARIANTS = _words("value prod production dev staging test live old new b base hex raw string")


def _split(name: str) -> list[str]:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return [word.lower() for word in words]


def _is_password_word(word: str) -> bool:
    return word.endswith(_PASSWORD_ENDINGS) or (word.endswith("pass") and word not in _NOT_A_PASS)


def _hint_in_word(before: str, plural: str) -> NameHint:
    word = plural.removesuffix("s") if not plural.endswith(("ss", "sas")) else plural
    if word in ("key", "token") and before in _OTHER_SENSES:
        return NameHint.NOT_SECRET
    if word == "authorization" or (before, word) == ("client", "secret"):
        return NameHint.CREDENTIAL
    if plural == "tokens" or word in _PERHAPS_WORDS:
        return NameHint.SECRET if word == "key" and before in _SECRET_KINDS_OF_KEY else NameHint.PERHAPS
    if word in _SECRET_WORDS or word.endswith(_SECRET_ENDINGS) or _is_password_word(word):
        return NameHint.SECRET
    return (
        NameHint.IF_RANDOM if word in _IF_RANDOM_WORDS or word.endswith(("key", "auth")) else NameHint.NOTHING
    )


@lru_cache(maxsize=4096)
def hint_in(name: str) -> NameHint:
    words = _split(name)
    while len(words) > 1 and words[-1] in _VARIANTS:
        words.pop()
    if not words:
        return NameHint.NOTHING
    if len(words) > 1 and (pair := _PAIRS.get((words[-2], words[-1]))):
        return pair
    is_switch = words[0] in _SWITCHES and len(words) > 1
    if words[-1] in _ABOUT or words[-1].removesuffix("s") in _ABOUT:
        return NameHint.NOT_SECRET
    *earlier, last = map(_hint_in_word, ["", *words], words)
    if last is NameHint.NOTHING:
        # The last word says what the value is: TOKEN_CAPACITY may be a number, and TOKEN_ALICE a token.
        last = max([last, *earlier])
        if not is_password_name(name):
            last = min(last, NameHint.PERHAPS)
    return min(last, NameHint.IF_RANDOM) if is_switch else last


def is_password_name(name: str) -> bool:
    return any(map(_is_password_word, _split(name)))


def is_secret_name(name: str) -> bool:
    return hint_in(name) >= NameHint.PERHAPS and name not in ("PWD", "OLDPWD")
