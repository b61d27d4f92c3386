"""The log. Only our own messages reach it, because those of libraries quote the datasets that they read."""

import logging
import traceback
import warnings

QUOTING_LIBRARIES = ("pydicom", "pynetdicom", "pypdf", "python_multipart", "urllib3")
"""The loggers whose messages hold UIDs, URLs or values from patients' objects."""

_log = logging.getLogger("likecase")


def configure(threshold: int) -> None:
    """Sends Likecase's messages from `threshold` up to standard error. Each process calls this as it starts."""
    warnings.simplefilter("ignore")
    silence_libraries()
    logging.getLogger().addHandler(logging.NullHandler())
    if not _log.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        _log.addHandler(handler)
    _log.setLevel(threshold)


def silence_libraries() -> None:
    """Keeps what libraries quote out of every handler. A program that uses Likecase and logs should call this."""
    for name in QUOTING_LIBRARIES:
        logging.getLogger(name).setLevel(logging.CRITICAL)


def level() -> int:
    """The threshold in force, for passing on to a child process."""
    return _log.getEffectiveLevel()


def log_unforeseen(error: BaseException) -> str:
    """Logs a bug by type and place, since its text may name a patient. Returns a reason that is safe to show."""
    _log.error("%s in\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return f"an unforeseen {type(error).__name__} occurred; the log shows where"
