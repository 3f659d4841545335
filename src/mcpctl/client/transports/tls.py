"""Whom a connection trusts, the certificate that it shows, and what to say when either fails."""

import re
import ssl
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import httpx2

from mcpctl.base import files
from mcpctl.base.paths import Paths, display_path
from mcpctl.config import tls_files
from mcpctl.config.model import Server
from mcpctl.config.variables.expand import Expander
from mcpctl.errors import Code, McpctlError

_PASSWORD_KEY = "tls.client_key_password_env_var"
_IDENTITY = ("tls.client_cert=FILE", "tls.client_key=FILE")
_CHECK_THE_CERTIFICATE = (
    "check that it is meant for this server, and that its file also has any intermediate certificates"
)
# OpenSSL's X509_V_ERR_… numbers.
_NOT_YET_VALID, _EXPIRED, _OTHER_HOST, _OTHER_ADDRESS = 9, 10, 62, 64


def _new_context(*ca_files: Path | None) -> ssl.SSLContext:
    ca_file = None
    try:
        context = httpx2.create_ssl_context()
        for ca_file in filter(None, ca_files):
            context.load_verify_locations(ca_file)
    except OSError as error:
        reason = "it holds none in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
        message = f"cannot load the certificates of {ca_file or 'SSL_CERT_FILE'}: {reason}"
        raise McpctlError(Code.TLS, message, "name a file of PEM certificates") from error
    # As curl does, on every Python: a CA needs no key usage or key id, and need not be a root.
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


@cache
def shared_context(ca_file: Path | None) -> ssl.SSLContext:
    """Loading the system's certificates takes 30 ms."""
    return _new_context(ca_file)


def context_for(paths: Paths, server: Server | None) -> ssl.SSLContext:
    """A server with `tls` settings gets a context of its own, so that they hold for no other."""
    if not server or not server.remote.tls:
        return shared_context(paths.ca_file)
    named = {key: tls_files.existing(server, key, paths.workspace) for key in tls_files.named_by(server)}
    context = _new_context(paths.ca_file, named.get("ca_file"))
    if certificate := named.get("client_cert"):
        _require_current(server, certificate)
        variable = server.remote.tls.client_key_password_env_var
        password = variable and Expander.of(server, paths.workspace).credential(variable, _PASSWORD_KEY)
        _load_identity(context, server, certificate, named.get("client_key", certificate), password)
    return context


def _require_current(server: Server, path: Path) -> None:
    from cryptography import x509

    shown = display_path(path)
    try:
        certificate = x509.load_pem_x509_certificate(files.read_bytes(path) or b"")
    except (ValueError, x509.InvalidVersion) as error:
        hint = "convert a .p12 or .pfx file with `openssl pkcs12 -in FILE -out client.pem`"
        raise McpctlError(Code.TLS, f"{shown} holds no certificate in PEM form", hint) from error
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if end < datetime.now(UTC):
        hint = server.advise("renew it, or name another", "tls.client_cert=FILE")
        raise McpctlError(Code.TLS, f"the client certificate {shown} expired on {end:%Y-%m-%d}", hint)
    if start > datetime.now(UTC):
        message = f"the client certificate {shown} is not valid before {start:%Y-%m-%d %H:%M} UTC"
        raise McpctlError(Code.TLS, message, "check this machine's clock")


def _load_identity(
    context: ssl.SSLContext, server: Server, certificate: Path, key: Path, password: str | None
) -> None:
    is_encrypted, shown = False, display_path(key)

    # Without this function, OpenSSL would ask on the terminal.
    def give_password() -> str:
        nonlocal is_encrypted
        is_encrypted = True
        return password or ""

    try:
        context.load_cert_chain(certificate, key, give_password)
    except (OSError, ValueError) as error:
        reason = getattr(error, "reason", None) or ""
        hint = server.advise("name the certificate's own key", "tls.client_key=FILE")
        # The second is what OpenSSL says of a key of another type.
        if "MISMATCH" in reason or reason == "NO_CERTIFICATE_ASSIGNED":
            message = f"the key {shown} does not match the client certificate {display_path(certificate)}"
        elif "TOO_" in reason:
            message = f"the client certificate {display_path(certificate)} is too weak: {reason}"
            hint = "ask for a new one"
        elif is_encrypted and password:
            variable = server.remote.tls.client_key_password_env_var
            message, hint = f"the password in {variable} does not open the key {shown}", "correct it"
        elif is_encrypted:
            message = f"the key {shown} needs a password"
            hint = server.advise("name the variable or stored secret that holds it", f"{_PASSWORD_KEY}=VAR")
        else:
            message = f"{shown} holds no private key in PEM form"
        raise McpctlError(Code.TLS, message, hint) from error


def certificate_wanted(host: str, server: Server | None, alert: str = "") -> McpctlError:
    if not server or not server.remote.tls.client_cert:
        hint = _advise(server, "name yours", *_IDENTITY)
        return McpctlError(Code.TLS, f"{host} asks for a client certificate", hint)
    message = f"{host} rejected the client certificate"
    return McpctlError(Code.TLS, f"{message}: {alert}" if alert else message, _CHECK_THE_CERTIFICATE)


def certificate_perhaps_wanted(code: Code, host: str, server: Server | None) -> McpctlError:
    """For a host that ended the handshake, or hung up right after it, and did not say why."""
    message, otherwise = f"{host} broke off the TLS handshake", "check the port, and any firewall"
    if not server:
        return McpctlError(code, message, otherwise)
    if server.remote.tls.client_cert:
        return McpctlError(
            code, f"{message}; it may have rejected the client certificate", _CHECK_THE_CERTIFICATE
        )
    advice = _advise(server, "if it does, name yours", *_IDENTITY)
    hint = f"{advice}\notherwise {otherwise}" if advice else otherwise
    return McpctlError(code, f"{message}, as a server does that asks for a client certificate", hint)


def not_trusted(host: str, server: Server | None, error: ssl.SSLCertVerificationError) -> McpctlError:
    code, reason = getattr(error, "verify_code", None), getattr(error, "verify_message", str(error))
    subject, clock = f"the TLS certificate of {host}", "check this machine's clock"
    # macOS and Windows have numbers of their own.
    if code == _EXPIRED or re.search("expired|validity period", reason):
        return McpctlError(Code.TLS, f"{subject} has expired", f"ask whoever runs it to renew it, or {clock}")
    if code == _NOT_YET_VALID:
        return McpctlError(Code.TLS, f"{subject} is not valid yet", clock)
    hint = "for a private CA, pass --ca-file or set SSL_CERT_FILE"
    if code in (_OTHER_HOST, _OTHER_ADDRESS):
        hint = "use the host name that the certificate was issued for"
    elif for_one := _advise(server, "for this server alone", "tls.ca_file=FILE"):
        hint += f"; or, {for_one}"
    return McpctlError(Code.TLS, f"{subject} is not trusted: {reason}", hint)


def _advise(server: Server | None, advice: str, *assignments: str) -> str | None:
    if not server or not server.origin.is_codewhales:
        return None
    if server.origin.scope == "unsaved":
        flags = (f"--tls-{each[4:].replace('_', '-').replace('=', ' ')}" for each in assignments)
        return f"save it with `mcpctl add NAME --url URL {' '.join(flags)}`"
    return server.advise(advice, *assignments)
