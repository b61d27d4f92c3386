"""The log. Only our own messages reach it, because those of libraries quote the datasets that they read."""

import logging
import warnings

_ours = logging.getLogger("likecase")


def configure(threshold: int) -> None:
    warnings.simplefilter("ignore")
    logging.getLogger().addHandler(logging.NullHandler())
    if not _ours.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        _ours.addHandler(handler)
    _ours.setLevel(threshold)


def level() -> int:
    return _ours.getEffectiveLevel()
