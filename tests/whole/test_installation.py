"""Likecase as users get it: from a wheel or a git URL, outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pydicom import dcmread

from tests.support.dicom import validation_errors

PROJECT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(*arguments):
    run(sys.executable, "-m", "pip", *arguments, "--no-deps", "--no-build-isolation", "--no-cache-dir")


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.timeout(1200)
def test_the_demo_runs_from_a_wheel_and_a_git_url_installs_the_same(program, tmp_path):
    git, clone = program("git"), tmp_path / "clone"
    for name in ("node", "config"):
        shutil.copytree(PROJECT / name, clone / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(PROJECT / name, clone)
    for step in (["init"], ["add", "."], ["-c", "user.name=T", "-c", "user.email=t@example.org", "commit", "-m", "T"]):
        run(git, *step, cwd=clone)
    pip("wheel", clone, "--wheel-dir", tmp_path / "dist")
    pip("install", *(tmp_path / "dist").iterdir(), "--target", tmp_path / "wheel", "--no-compile")
    pip("install", f"git+{clone.as_uri()}", "--target", tmp_path / "git", "--no-compile")
    assert files_of(tmp_path / "wheel/likecase") == files_of(tmp_path / "git/likecase")

    installed = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(tmp_path / "wheel")}}
    assert str(tmp_path) in run(sys.executable, "-c", "import likecase; print(likecase.__file__)", **installed)
    said = run(tmp_path / "wheel/bin/likecase", "demo", "--out", "out", **installed)
    assert "phantoms" in said
    assert "Mass vote" in said
    assert "Suspicion vote" in said
    assert "Pleural effusion vote" in said
    returned = list((tmp_path / "out").glob("*.dcm"))
    assert (len(returned), len(list((tmp_path / "out").glob("*.png")))) == (8, 3)
    for path in returned:
        assert not validation_errors(program, path)
        if dcmread(path).Modality == "SR":
            run(program("dsrdump"), path)
