"""What a broken decoder might do, for a process to import by name."""

import os
import time


def crash(home):
    os._exit(9)


def hang(home):
    time.sleep(60)
