"""Runs adanet_keras and its peers on a suite of tables, on the same cores.

    python experiments/tables/benchmark.py SUITE results.csv adanet:30 autogluon:60 catboost

SUITE holds NAME/train.csv.gz, NAME/test.csv.gz and a suite.json that lists each table's `name`,
`target` and `task`. A system is a name from systems.py, with its time limit after a colon.
Each peer gets a virtual environment on first use. Rows are appended to the results; compare.py
reads them. Fit time includes encoding and saving, but not imports or reading the file.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from systems import SYSTEMS


def interpreter(name: str, environments: Path) -> Path:
    if not SYSTEMS[name].requirements:
        return Path(sys.executable)
    home = environments / name
    python = home / "bin" / "python"
    if not (home / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        packages = [*SYSTEMS[name].requirements.split(), "pandas", "scikit-learn"]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        (home / "installed").touch()
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite")
    parser.add_argument("results")
    parser.add_argument("systems", nargs="+")
    parser.add_argument("--tables", nargs="*", default=[])
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--environments", type=Path, default=Path(".venv-peers"))
    parser.add_argument("--keep", default="", help="a folder in which to keep the saved models")
    args = parser.parse_args()

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.cores])
    threads = {f"{pool}_NUM_THREADS": str(args.cores) for pool in ("OMP", "MKL", "OPENBLAS")}
    for system in args.systems:
        python = interpreter(system.partition(":")[0], args.environments)
        job = [system, args.suite, args.results, str(args.cores), args.keep, *args.tables]
        command = [python, Path(__file__).with_name("measure.py"), *job]
        subprocess.run(command, check=True, env=os.environ | threads)


if __name__ == "__main__":
    main()
