"""What a broken decoder might do, for a process to import by name."""

import os
import time


def crash(home, heartbeat):
    os._exit(9)


def hang(home, heartbeat):
    time.sleep(60)
