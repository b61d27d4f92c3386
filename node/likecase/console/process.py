"""Runs the console beside the node, in a process of its own. Whatever becomes of it, the node carries on."""

import logging
import multiprocessing
import select
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from likecase import logs
from likecase.console.accounts import Accounts
from likecase.errors import SettingsError
from likecase.network.listener import address_family
from likecase.network.tls import cause_of, load_certificate
from likecase.pipeline.home import Home
from likecase.pipeline.jobs.child_process import end_with_parent
from likecase.pipeline.jobs.outcomes import outcome_of
from likecase.settings import ConsoleSettings, Settings

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 300


@contextmanager
def serving_console(home: Home) -> Iterator[str]:
    """Serve the console for the length of the block. Yields its address, which is empty if it is not served."""
    settings = home.settings.console
    if not settings.enabled or not (listener := _listen(settings)):
        yield ""
        return
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    address = f"{'https' if settings.certificate else 'http'}://{host}:{settings.port}"
    advice = "" if Accounts(home.database).users() else "; make a login with `likecase user add NAME --role admin`"
    log.info("The console is at %s%s", address, advice)
    stopping = threading.Event()
    keeper = threading.Thread(target=_keep_running, args=(home.path, home.settings, listener, stopping), daemon=True)
    with listener:
        keeper.start()
        try:
            yield address
        finally:
            stopping.set()
            keeper.join()


def _listen(settings: ConsoleSettings) -> socket.socket | None:
    try:
        _tls_context(settings)
        listener = socket.create_server((settings.host, settings.port), family=address_family(settings.host))
    except SettingsError as error:
        log.error("The node runs without its console: %s", error)
        return None
    except OSError as error:
        log.error(
            "The node runs without its console, which cannot listen on %s:%d: %s. Change console.host or console.port",
            *(settings.host, settings.port, cause_of(error).partition(" (while")[0]),
        )
        return None
    # Connections inherit this. Without it, a response's body waits for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _tls_context(settings: ConsoleSettings) -> ssl.SSLContext | None:
    if not settings.certificate:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    load_certificate(context, settings.certificate, settings.key, "console")
    return context


def _keep_running(path: Path, settings: Settings, listener: socket.socket, stopping: threading.Event) -> None:
    """Start the process whenever there is a caller and it is not running. Callers queue meanwhile."""
    pause = 1.0
    while not stopping.is_set():
        if not select.select([listener], [], [], _POLL_SECONDS)[0]:
            continue
        # No daemon, because a daemon may not start a worker.
        process = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(path, settings, listener, logs.level())
        )
        process.start()
        started = time.monotonic()
        while process.is_alive() and not stopping.wait(_POLL_SECONDS):
            pass
        process.kill()
        process.join()
        if process.exitcode and not stopping.is_set():
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS) if time.monotonic() - started < 60 else 2
            log.error("The console ended with code %s, and starts again in %d s", process.exitcode, pause)
            stopping.wait(pause)


def _serve(path: Path, settings: Settings, listener: socket.socket, log_level: int) -> None:
    end_with_parent()
    logs.configure(log_level)
    try:
        from likecase.console.app import run
        from likecase.console.state import AppState

        run(AppState(Home(path, settings)), listener, _tls_context(settings.console))
    except Exception as error:
        log.error("The console broke down: %s", outcome_of(error).reason)
        raise SystemExit(1) from None
