import subprocess
import sys

from likecase.kinds.engine import Engine
from likecase.kinds.registry import training_due
from likecase.settings import Settings
from tests.support.library import region

LIGHT = """
import sys
from pathlib import Path
from likecase.kinds.registry import open_library, training_due
from likecase.settings import Settings
from likecase.text.reading import Reader
due = training_due(open_library(Path(sys.argv[1])), Settings(), Reader().name)
print(due, {"numpy", "cv2", "pydicom"} & set(sys.modules))
"""


def test_whether_training_is_due_is_known_without_loading_a_method(tmp_path):
    engine = Engine(tmp_path)
    engine.regions.update([region(f"R{seed}", seed) for seed in range(20)])
    assert subprocess.check_output([sys.executable, "-c", LIGHT, tmp_path], text=True) == "['regions'] set()\n"
    engine.regions.train()
    assert training_due(engine.store, Settings(), engine.reader.name) == []
    assert training_due(engine.store, Settings().changed("mammography", depth=3), engine.reader.name) == ["regions"]
