"""The command line, with faults that an object sets off by bearing their name. Workers import this module too."""

import ctypes
import os
from pathlib import Path

from likecase.cli.app import main
from likecase.dicom.reading import frames
from likecase.pipeline.ingest import intake


def strike(place, content):
    if f"{place}-CRASH".encode() in content:
        os.write(1, content[:2000])
        os.write(2, content[:2000])
        os.abort()
    if f"{place}-HANG".encode() in content:
        Path(os.environ["HANGING"]).touch()
        ctypes.PyDLL(None).sleep(3000)  # With the interpreter's lock held, as in a decoder.
    if f"{place}-SWELL".encode() in content:
        bytearray(8 << 30)
    if f"{place}-BUG".encode() in content:
        raise KeyError(content[:2000])


def sabotage(owner, name, place, content_of):
    sound = getattr(owner, name)

    def faulty(*arguments, **options):
        strike(place, content_of(*arguments))
        return sound(*arguments, **options)

    setattr(owner, name, faulty)


sabotage(intake, "read_instance", "HEADER", lambda path, labels: path.read_bytes())
sabotage(intake, "record", "RECORD", lambda database, read: repr(read.instance.report).encode())
sabotage(frames.Frames, "read", "PIXELS", lambda self, indexes: self.data.path.read_bytes())
# Without this check, a malformed JPEG header reaches GDCM, which dies of it.
frames.check_codestream = lambda *_: None

if __name__ == "__main__":
    main()
else:
    from likecase.pipeline import handlers

    prepare = handlers.prepare

    def prepare_faulty(path, settings, kind):
        home = prepare(path, settings, kind)
        if kind in ("learn", "train"):  # On a busy machine, loading alone could pass for a hang.
            home.engine.warm_up()
        if kind == "answer":
            sabotage(home.engine, "search_reports", "SEARCH", lambda text, asker: text.encode())
        return home

    handlers.prepare = prepare_faulty
