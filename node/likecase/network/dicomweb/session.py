"""HTTP requests to one peer's DICOMweb server, and to no other."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from python_multipart.multipart import parse_options_header

from likecase.errors import PeerError
from likecase.settings import Peer, Settings

CHUNK_BYTES = 1 << 18


class WebSession(requests.Session):
    """Requests whose failures are PeerErrors. The library's own errors would quote URLs, which hold UIDs."""

    def __init__(self, settings: Settings, peer: Peer) -> None:
        super().__init__()
        self.title, self._url = peer.ae_title, peer.dicomweb_url.rstrip("/")
        self._timeout = (settings.limits.connect_seconds, settings.limits.idle_seconds)
        self.trust_env = False
        self.hooks["response"].append(self._check_redirect)
        if peer.username:
            self.auth = (peer.username.encode(), peer.password.get_secret_value().encode())  # type: ignore[assignment]
        if peer.tls and settings.tls:
            self.verify = str(settings.tls.trusted)
            self.cert = (str(settings.tls.certificate), str(settings.tls.key))

    @contextmanager
    def call(
        self, resource: str, headers: dict[str, str], body: bytes | None = None, allowed: Collection[int] = ()
    ) -> Iterator[requests.Response]:
        """GETs a resource, or POSTs a body to it. The response is still unread, and has a 2xx or `allowed` status."""
        method, url = "GET" if body is None else "POST", f"{self._url}/{resource}"
        try:
            with self.request(method, url, data=body, headers=headers, stream=True, timeout=self._timeout) as response:
                code = response.status_code
                if code // 100 != 2 and code not in allowed:
                    advice = "username and password" if code in (401, 403) else "dicomweb_url, and see its log"
                    raise PeerError(f"{self.title} answered with HTTP status {code}. Check {advice}")
                yield response
        except requests.exceptions.SSLError:
            advice = "With tls = true, tls.trusted must vouch for its certificate, and it must trust tls.certificate"
            raise PeerError(f"no TLS with {self.title}. {advice}") from None
        except requests.Timeout:
            raise PeerError(f"{self.title} did not answer in time at its dicomweb_url") from None
        except requests.RequestException as error:
            if isinstance(error, ValueError):  # The kinds for a malformed URL or header.
                raise self.not_dicomweb() from None
            advice = "Check that it runs, its dicomweb_url, and any firewall between"
            raise PeerError(f"cannot reach {self.title}, or it broke off. {advice}") from None

    def read(self, response: requests.Response, max_mb: int) -> bytes:
        """A response's whole body. Raises PeerError as soon as it passes `max_mb`."""
        body = bytearray()
        for chunk in response.iter_content(CHUNK_BYTES):
            body += chunk
            if len(body) > max_mb << 20:
                raise PeerError(f"{self.title} answered with more than {max_mb} MB")
        return bytes(body)

    def not_dicomweb(self) -> PeerError:
        """The error for a response that PS3.18 does not allow, such as a proxy's login page."""
        return PeerError(f"{self.title} does not answer as a DICOMweb server. Check dicomweb_url")

    def _check_redirect(self, response: requests.Response, **_: Any) -> None:
        if response.is_redirect:
            response.close()  # The library would read its whole body.
            try:
                target = urlsplit(urljoin(response.url, response.headers["location"]))
            except ValueError:
                raise self.not_dicomweb() from None
            if target[:2] != urlsplit(response.url)[:2]:
                raise PeerError(f"{self.title} redirects to another server: put the final address in dicomweb_url")


def content_type(response: requests.Response) -> tuple[str, dict[bytes, bytes]]:
    """A response's media type in lower case, and its parameters."""
    media_type, parameters = parse_options_header(response.headers.get("content-type"))
    return media_type.decode("latin-1").lower(), parameters
