"""What importing Likecase needs, and what it leaves alone."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

PROJECT = Path(__file__).parents[1]
SOURCES = sorted((PROJECT / "node/likecase").rglob("*.py"))
METADATA = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
OPTIONAL = {"distributed", "huggingface_hub", "onnx", "safetensors", "torch"}

# Imports the libraries, and then Likecase. Prints each of their settings that the second step changed.
CHANGED_GLOBALS = """
import importlib, logging, os, sys, warnings
import cv2, matplotlib, numpy, pydicom

def settings():
    for module in theirs:
        for key, value in vars(module).items():
            if type(value) in (bool, int, float, str, type(None)):
                yield f"{module.__name__}.{key}", value
    for name, logger in [("", logging.root), *logging.root.manager.loggerDict.items()]:
        if isinstance(logger, logging.Logger) and (logger.level or logger.filters or logger.handlers):
            yield f"logger:{name}", repr((logger.level, logger.filters, logger.handlers))
    yield from vars(pydicom.config.settings).items()
    yield from os.environ.items()
    yield from {"warnings": repr(warnings.filters), "numpy": repr(numpy.geterr()), "cv2": cv2.getNumThreads()}.items()
    yield "matplotlib", repr(dict.items(matplotlib.rcParams))

libraries, ours, *statements = sys.argv[1:]
for statement in statements:
    exec(statement, {})
theirs = [module for name, module in sys.modules.items() if name.partition(".")[0] in libraries.split()]
before = set(settings())
for name in ours.split():
    importlib.import_module(name)
print(*{key for key, _ in before ^ set(settings())})
"""


def imports(path, *, top_only=False):
    """Each import of another project, as its module and its statement."""
    tree = ast.parse(path.read_text())
    for node in tree.body if top_only else ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = node.module if isinstance(node, ast.ImportFrom) else node.names[0].name
            if module.partition(".")[0] not in {*sys.stdlib_module_names, "likecase"}:
                yield module.partition(".")[0], ast.unparse(node)


def names(requirements):
    return {re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", line)[0]).lower() for line in requirements}


def test_every_imported_library_is_declared():
    required = names(METADATA["dependencies"])
    extras = names(line for lines in METADATA["optional-dependencies"].values() for line in lines)
    providers = packages_distributions()
    for library in {library for path in SOURCES for library, _ in imports(path)}:
        assert names(providers.get(library, [library])) & (extras if library in OPTIONAL else required), library


def test_the_constraints_pin_every_dependency():
    lines = (PROJECT / "deploy/constraints.txt").read_text().splitlines()
    assert names(METADATA["dependencies"]) <= names(line for line in lines if "==" in line)


def test_importing_likecase_changes_no_other_librarys_globals():
    needs = {path: dict.fromkeys(imports(path, top_only=True)) for path in SOURCES if path.stem != "__main__"}
    # The modules for training the encoder need extras, and import each other.
    needs = {path: found for path, found in needs.items() if "training" not in path.parts}
    needs = {path: found for path, found in needs.items() if not OPTIONAL & {library for library, _ in found}}
    modules = [".".join(path.relative_to(PROJECT / "node").with_suffix("").parts) for path in needs]
    statements = sorted({statement for found in needs.values() for _, statement in found})
    libraries = {library for found in needs.values() for library, _ in found}
    arguments = [" ".join(libraries), " ".join(name.removesuffix(".__init__") for name in modules), *statements]
    done = subprocess.run([sys.executable, "-c", CHANGED_GLOBALS, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, []), done.stderr
