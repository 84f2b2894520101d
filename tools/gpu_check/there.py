"""Checks fedrepro on this machine's GPU, with no network, and trains for the time that is left."""

import gzip
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time
import zipfile
from argparse import ArgumentParser, Namespace
from pathlib import Path
from threading import Timer

STAGES = ["replay", "doctor", "tests", "benchmark", "programme"]
ROWS = ["rivals", "sharing", "fedcor", "process", "scaling"]
ORDER = [
    ["seed=1", "method=fedavg-lower", "method=fedavg-residual", "method=cbafed"],
    ["method=fedavg-lower", "method=fedavg-residual", "method=cbafed"],
    [],
]
"""Of CBAFed's Table 1 on Fashion-MNIST: three rows at one seed, then at all, then every row."""
SAVING_SECONDS = 60
"""What is allowed for the last checkpoints."""


def unpack(work: Path) -> None:
    with zipfile.ZipFile(sys.argv[0]) as pack:
        for name in ("code", "site", "data"):
            with pack.open(f"{name}.tar.xz") as file, tarfile.open(None, "r|xz", file) as tar:
                tar.extractall(work, filter="data")
    for raw in (work / "data/sample").iterdir():
        zipped = work / "code/src/fedrepro/data/sample" / raw.with_suffix(".gz").name
        zipped.write_bytes(gzip.compress(raw.read_bytes(), 1))


class Check:
    def __init__(self, args: Namespace) -> None:
        self.args, self.out, self.work = args, args.out.resolve(), args.work.resolve()
        self.out.mkdir(parents=True, exist_ok=True)
        unpack(self.work)
        self.code, self.data = self.work / "code", f"--data-dir={self.work / 'data'}"
        self.environment = os.environ | {
            "PYTHONPATH": f"{self.code / 'src'}{os.pathsep}{self.work / 'site'}",
            "FEDREPRO_COMMIT": (self.code / "COMMIT").read_text(),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTHONUNBUFFERED": "1",
            "OMP_NUM_THREADS": "1",
        }
        self.study = self.work / "gpu-programme.yaml"
        self.study.write_text(
            f"runs_per_gpu: {args.runs_per_gpu}\n"
            f"studies: [{{extends: cbafed/fashion-mnist, device: {args.device}}}]\n"
        )

    def python(self, stage: str, *words: str, folder: Path, seconds: float = 1e6) -> bool | None:
        """Whether it succeeded, or None if its time ran out."""
        process = subprocess.Popen(
            [sys.executable, *words],
            cwd=folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        timer, end = Timer(seconds, process.send_signal, [signal.SIGTERM]), time.time() + seconds
        timer.daemon = True
        timer.start()
        with (self.out / f"{stage}.txt").open("a", buffering=1) as log:
            for line in process.stdout or ():
                print(line, end="", flush=True)
                log.write(line)
        timer.cancel()
        return True if not process.wait() else None if time.time() >= end else False

    def fedrepro(self, stage: str, command: str, *words: str, seconds: float = 1e6) -> bool | None:
        words = ("-m", "fedrepro", command, str(self.study), *words, self.data)
        return self.python(stage, *words, folder=self.work, seconds=seconds)

    def pytest(self, stage: str, *files: str) -> bool:
        """A rehearsal runs on the stand-in what a GPU would run for real."""
        left_out = "stand-in" if self.args.device == "cuda" else "real"
        words = ["-m", "pytest", "-q", "-k", f"not {left_out}", *files]
        return bool(self.python(stage, *words, folder=self.code))

    def measure(self, stage: str, *rows: str) -> bool:
        options = [self.data, f"--device={self.args.device}", f"--repeats={self.args.repeats}"]
        return bool(self.python(stage, "benchmarks/table.py", *options, *rows, folder=self.code))

    def replay(self) -> bool:
        has_passed = self.pytest("replay", "tests/engine/test_replay.py")
        return has_passed and self.measure("replay", "replay")

    def doctor(self) -> bool:
        return bool(self.fedrepro("doctor", "doctor"))

    def tests(self) -> bool:
        engine = ["tests/engine/test_devices.py", "tests/engine/test_stand_in_gpu.py"]
        return self.pytest("tests", *engine, "tests/jobs")

    def benchmark(self) -> bool:
        return self.measure("benchmark", *self.args.rows)

    def programme(self) -> bool:
        end, outcome = time.time() + 60 * self.args.minutes - SAVING_SECONDS, True
        for chosen in ORDER:
            if outcome and (left := end - time.time()) > 0:
                only = [f"--only={each}" for each in chosen]
                outcome = self.fedrepro("programme", "run", "train", *only, seconds=left)
        for kind in ("run", "warmup"):
            if (trained := self.work / "results/cache" / kind).exists():
                shutil.copytree(trained, self.out / "cache" / kind, dirs_exist_ok=True)
        return outcome is not False


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--minutes", type=float, default=0, help="for training, after the other stages")
    add("--stages", nargs="+", choices=STAGES, default=STAGES)
    add("--rows", nargs="+", default=ROWS, help="of the benchmark")
    add("--repeats", type=int, default=2, help="of each row")
    add("--runs-per-gpu", type=int, default=4)
    add("--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses it")
    add("--out", type=Path, default=Path("gpu-check"), help="for the logs and what is trained")
    add("--work", type=Path, default=Path("gpu-check-work"), help="keep it to carry on later")
    args = parser.parse_args()
    if not args.minutes:
        args.stages = [stage for stage in args.stages if stage != "programme"]
    check = Check(args)
    passed = {}
    for stage in args.stages:
        print(f"\n== {stage}", flush=True)
        passed[stage] = getattr(check, stage)()
        if stage in STAGES[:2] and not passed[stage]:  # then there may be no GPU to check
            break
    print("\n" + ", ".join(f"{k}: {'passed' if ok else 'FAILED'}" for k, ok in passed.items()))
    if "programme" in passed:
        print(f"Take {args.out} home, and pass it to `fedrepro run paper --reuse`.")
    sys.exit(not all(passed.values()))


if __name__ == "__main__":
    main()
