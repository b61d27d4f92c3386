"""TLS as PS3.15 B.12 (BCP 195) asks: version 1.2 or later, and a certificate on both sides."""

import ssl
from pathlib import Path

from likecase.errors import SettingsError
from likecase.settings import TlsSettings


def tls_context(settings: TlsSettings, *, server: bool) -> ssl.SSLContext:
    """A context for listening or calling. Raises SettingsError if a file cannot be used."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.verify_mode = ssl.CERT_REQUIRED
    try:
        context.load_verify_locations(settings.trusted)
    except OSError as error:
        raise SettingsError(f"tls.trusted ({settings.trusted}) is no readable PEM file: {cause_of(error)}") from None
    load_certificate(context, settings.certificate, settings.key, "tls")
    return context


def load_certificate(context: ssl.SSLContext, certificate: Path, key: Path | None, section: str) -> None:
    """Gives the context its own certificate. `section` names the settings at fault in the SettingsError."""
    try:
        # Without a password, OpenSSL would wait at the terminal for that of an encrypted key.
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise SettingsError(
            f"{section}.certificate and {section}.key must be a matching pair of PEM files, without a password: "
            + cause_of(error)
        ) from None


def cause_of(error: OSError) -> str:
    """A socket's or TLS error in a few words."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
    if isinstance(error, ssl.SSLError):
        return "TLS error: " + (getattr(error, "reason", None) or "unreadable data").lower().replace("_", " ")
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    words = error.strerror or "the connection failed"
    return words[0].lower() + words[1:]
