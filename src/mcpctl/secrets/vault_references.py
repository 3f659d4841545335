"""Recognising where a key is in a vault, such as op://vault/item/field, given in place of the key."""

import re

from mcpctl.base import hints
from mcpctl.errors import Code, Diagnostic

# Each form, and the command that prints its value. {0} is the whole reference.
_READERS = {
    r"op://.+": "op read {0}",
    r"keeper://.+": "ksm secret notation {0}",
    r"ref\+\w+://.+": "vals get {0}",
    r"vault:(?!//)[^#\s]+/[^#\s]+#\w+": "COMMAND",
    r"(?:vault|bws?|bitwarden|doppler|infisical|pass|gopass|lpass|dl|akeyless|sm)://.+": "COMMAND",
    r"@Microsoft\.KeyVault\(.+\)|\{\{resolve:.+\}\}": "COMMAND",
}
# A server may well take one of these as a setting, and fetch the key itself.
_CLOUD_READERS = {
    r"arn:aws[\w-]*:secretsmanager:\S+": (
        "aws secretsmanager get-secret-value --secret-id {0} --query SecretString --output text"
    ),
    r"projects/[^/\s]+/secrets/[^/\s]+/versions/\w+": "gcloud secrets versions access {0}",
    r"https://[\w-]+\.vault\.azure\.net/secrets/\S+": "az keyvault secret show --id {0} --query value -o tsv",
}


def reader(value: str, *, must_be_a_key: bool = False) -> list[str] | None:
    """The command that prints what the value refers to. None if it is no reference."""
    if not re.search("[:/(]", value):  # as each form has one of these
        return None
    value = re.sub(r"(?i)^bearer +", "", value.strip()).strip("\"'")
    for form, command in (_READERS | _CLOUD_READERS if must_be_a_key else _READERS).items():
        if re.fullmatch(form, value):
            return [word.format(value) for word in command.split()]
    return None


def advice(name: str, command: list[str]) -> str:
    return f"to read it from the vault, run {hints.command('secret', 'set', name, '--', *command)}"


def warnings(name: str, value: str) -> list[Diagnostic]:
    """About a value that is being stored."""
    if not (command := reader(value, must_be_a_key=True)):
        return []
    message = f"the value of {name} says where a key is in a vault, and servers would get that text"
    return [Diagnostic("warning", Code.VAULT_REFERENCE, message, advice(name, command))]
