"""Processes that get a signal at a chosen step of their work."""

import importlib
import os
import sys
from itertools import count
from multiprocessing import get_context

from likecase.cli.app import main


def signalled(number, steps, calls, function, *arguments):
    """Runs a function in a process that gets a signal just before the n-th of these `calls`. Returns its exit code."""
    processes = get_context("forkserver")
    processes.set_forkserver_preload([__name__, "pytest", "likecase.operations.backup", "likecase.pipeline.home"])
    process = processes.Process(target=_run, args=(number, steps, calls, function, arguments))
    process.start()
    process.join(300)
    return process.exitcode


def command(*arguments):
    sys.argv = ["likecase", *map(str, arguments)]
    main()


def _run(number, steps, calls, function, arguments):
    made = count()

    def signalling(call):
        def signal_first(*arguments, **options):
            if next(made) == steps:
                os.kill(os.getpid(), number)
            return call(*arguments, **options)

        return signal_first

    for module_name, name in (call.split(".") for call in calls):
        module = importlib.import_module(module_name)
        setattr(module, name, signalling(getattr(module, name)))
    function(*arguments)
