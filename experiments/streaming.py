"""Trains on generated Parquet shards, streamed under a memory cap and in memory.

    taskset -c 0 python experiments/streaming.py

Each case is one run of the binary with the same candidates and steps. The cap is `ulimit -v`, which
also counts addresses that are reserved and never used.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import generated

SHARD_ROWS, CAP, STEPS, BATCH = 250_000, 4 * 10**9, 8000, 256
# Millions of rows, whether memory is capped, and further flags.
CASES = [
    (1, False, []),
    (10, False, ["--stream_above=100000"]),
    *((millions, True, ["--stream_above=150"]) for millions in (1, 3, 10)),
    (10, True, []),
]


def measure(folder: Path, millions: int, capped: bool, flags: list[str]) -> None:
    with tempfile.TemporaryDirectory() as run:
        data = folder / f"[0-{millions - 1}]-*.parquet"
        command = [sys.executable, "-m", "adanet_keras", "train", f"--data={data}", "--label=y"]
        command += [f"--model_dir={run}", "--max_iterations=1", f"--iteration_steps={STEPS}"]
        cap = (lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))) if capped else None
        started = time.monotonic()
        process = subprocess.Popen(
            [*command, "--quiet", *flags], stdout=subprocess.DEVNULL, preexec_fn=cap
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        assert not status
        record = json.loads(Path(run, "run.json").read_text())
    (iteration,) = record["iterations"]
    steps, stepping = (
        sum(each[key] for each in iteration["candidates"]) for key in ("steps", "step_seconds")
    )
    mode = "streamed" if record["settings"]["streamed"] else "in memory"
    before = 1e6 * (record["seconds"] - iteration["seconds"]) / record["rows"]
    print(
        f"| {record['rows']:,} | {mode} | {'4 GB' if capped else 'none'} | {before:.2f} | "
        f"{steps * BATCH / stepping:,.0f} | {seconds:.0f} | {usage.ru_maxrss / 1e6:.2f} | "
        f"{iteration['metrics']['log_loss']:.4f} |"
    )


def main() -> None:
    print(
        "| Rows | Mode | Cap | Reading and encoding, µs a row | Training, rows/s | Command, s "
        "| Peak GB | Validation loss |\n" + "| --- " * 8 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for shard in range(10**7 // SHARD_ROWS):
            path = Path(folder, f"{shard * SHARD_ROWS // 10**6}-{shard}.parquet")
            generated.table(SHARD_ROWS, seed=shard).to_parquet(path)
        for case in CASES:
            measure(Path(folder), *case)


if __name__ == "__main__":
    main()
