"""A Dask cluster as an executor. Dask runs a lost worker's tasks again elsewhere."""

from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from typing import Any
from urllib.parse import urlsplit

from likecase import __version__
from likecase.chest.version import DESCRIPTOR_VERSION
from likecase.errors import PeerError, SettingsError
from likecase.mammo.version import encoder_version
from likecase.settings import ClusterSettings, is_loopback

CONNECT_SECONDS = 30


class ClusterExecutor(Executor):
    def __init__(self, settings: ClusterSettings) -> None:
        address = settings.scheduler if "://" in settings.scheduler else f"tcp://{settings.scheduler}"
        secured = bool(settings.certificate and settings.key and settings.trusted)
        if not (secured if address.startswith("tls://") else is_loopback(urlsplit(address).hostname or "")):
            raise SettingsError(
                "patients' images go to the cluster, so beyond this computer it needs a tls:// address "
                "and cluster.certificate, cluster.key and cluster.trusted"
            )
        try:
            from distributed import Client, Security
        except ImportError:
            raise SettingsError("a cluster needs Dask: install Likecase with its extra, as '.[cluster]'") from None
        files = {
            "tls_ca_file": settings.trusted,
            "tls_client_cert": settings.certificate,
            "tls_client_key": settings.key,
        }
        options: dict[str, Any] = {name: str(path) for name, path in files.items()}
        security = Security(require_encryption=True, **options) if address.startswith("tls://") else None
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, security=security, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise PeerError(f"the cluster at {address} cannot be reached: {error}") from None
        try:
            self._client.wait_for_workers(1, timeout=CONNECT_SECONDS)
            if set(self._client.run(_release).values()) != {_release()}:
                raise PeerError(f"every worker of the cluster must have this very release, Likecase {__version__}")
        except (TimeoutError, ImportError):
            self._client.close()
            raise PeerError(f"the cluster at {address} has no workers, or some without Likecase") from None
        self.threads: int = sum(self._client.nthreads().values())

    def submit(self, call: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        return _Remote(self._client.submit(_run, _Opaque(call), *arguments, pure=False, **options))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._client.close()


class _Opaque:
    """Keeps a call's arguments out of Dask's logs and dashboard, which print them."""

    def __init__(self, call: Callable[..., Any]) -> None:
        self.call = call


def _run(opaque: _Opaque) -> tuple[Any, Exception | None]:
    """Make the call, and return its error rather than raise it, since Dask would log its text on the worker."""
    try:
        return opaque.call(), None
    except Exception as error:
        return None, error


class _Remote(Future[Any]):
    def __init__(self, future: Any) -> None:
        super().__init__()
        self._future = future

    def result(self, timeout: float | None = None) -> Any:
        from distributed import KilledWorker

        try:
            value, error = self._future.result(timeout)
        except KilledWorker:
            raise BrokenExecutor from None
        except (CancelledError, OSError):
            raise PeerError("the connection to the cluster was lost; what was done so far is kept") from None
        if error:
            raise error
        return value


def _release() -> tuple[str, str, str]:
    return __version__, encoder_version(), DESCRIPTOR_VERSION
