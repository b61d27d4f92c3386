"""Runs Likecase and each peer in turn, and prints one table."""

import argparse
import os
from pathlib import Path

# As the command line does. So each library's call, ours and the peers', runs on one core.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ.setdefault(variable, "1")


def main() -> None:
    from benchmarks import (
        answering,
        console_images,
        describing,
        exams,
        growth,
        million,
        nodules,
        objects,
        receiving,
        reports,
        rest,
        studies,
        tree,
    )
    from benchmarks.measuring import Bench, Row

    parts = {
        "receiving": receiving.run,
        "answering": answering.run,
        "studies": studies.run,
        "objects": objects.run,
        "console": console_images.run,
        "tree": tree.run,
        "training": tree.run_training,
        "million": million.run,
        "reports": reports.run,
        "exams": exams.run,
        "nodules": nodules.run,
        "describing": describing.run,
        "growth": growth.run,
        "learning": growth.run_learning,
        "rest": rest.run,
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("work", type=Path, help="a folder for generated inputs, which a later run uses again")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--scale", type=float, default=1, help="below 1 for a quick trial on smaller inputs")
    parser.add_argument("--earlier", type=Path, help="a checkout to describe regions beside, if not release 0.1.0")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    print(Row.HEADER)
    for name in options.only:
        for row in parts[name](Bench(options.data.absolute(), options.work.absolute(), options.scale, options.earlier)):
            print(row, flush=True)


if __name__ == "__main__":
    main()
