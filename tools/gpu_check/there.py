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
from enum import Enum, auto
from pathlib import Path
from threading import Timer

STAGES = ["replay", "doctor", "tests", "benchmark", "programme"]
GPU_STAGES = ["replay", "doctor"]
"""If one of these fails, there may be no GPU to check."""
ROWS = ["rivals", "sharing", "fedcor", "process", "scaling"]
PROGRAMME = [
    ["seed=1", "method=fedavg-lower", "method=fedavg-residual", "method=cbafed"],
    ["method=fedavg-lower", "method=fedavg-residual", "method=cbafed"],
    [],
]
"""This trains three rows of CBAFed's Table 1 at one seed, then at all seeds, and then all rows."""
SAVING_SECONDS = 60
"""This much time is left for the last checkpoints."""


class Ending(Enum):
    """This is how a command ended."""

    SUCCEEDED = auto()
    FAILED = auto()
    OUT_OF_TIME = auto()


def unpack(work: Path) -> None:
    with zipfile.ZipFile(sys.argv[0]) as pack:
        for name in ("code", "site", "data"):
            with pack.open(f"{name}.tar.xz") as file, tarfile.open(None, "r|xz", file) as tar:
                tar.extractall(work, filter="data")
    for raw in (work / "data/sample").iterdir():
        zipped = work / "code/src/fedrepro/data/sample" / raw.with_suffix(".gz").name
        zipped.write_bytes(gzip.compress(raw.read_bytes(), 1))


class Check:
    """A check unpacks the archive, and has a method for each stage that says if it passed."""

    def __init__(self, args: Namespace) -> None:
        self.args = args
        self.out = args.out.resolve()
        self.work = args.work.resolve()
        self.out.mkdir(parents=True, exist_ok=True)
        unpack(self.work)
        self.code = self.work / "code"
        self.data_option = f"--data-dir={self.work / 'data'}"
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

    def python(self, stage: str, *words: str, folder: Path, seconds: float = 1e6) -> Ending:
        """Run Python for at most so many seconds, and copy its output to the stage's log."""
        process = subprocess.Popen(
            [sys.executable, *words],
            cwd=folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        deadline = time.time() + seconds
        timer = Timer(seconds, process.send_signal, [signal.SIGTERM])
        timer.daemon = True
        timer.start()
        with (self.out / f"{stage}.txt").open("a", buffering=1) as log:
            for line in process.stdout or ():
                print(line, end="", flush=True)
                log.write(line)
        timer.cancel()
        if process.wait() == 0:
            return Ending.SUCCEEDED
        if time.time() >= deadline:
            return Ending.OUT_OF_TIME
        return Ending.FAILED

    def fedrepro(self, stage: str, command: str, *words: str, seconds: float = 1e6) -> Ending:
        words = ("-m", "fedrepro", command, str(self.study), *words, self.data_option)
        return self.python(stage, *words, folder=self.work, seconds=seconds)

    def pytest(self, stage: str, *files: str) -> bool:
        """Run these tests. A rehearsal runs on the stand-in what a GPU would run for real."""
        left_out = "stand-in" if self.args.device == "cuda" else "real"
        words = ["-m", "pytest", "-q", "-k", f"not {left_out}", *files]
        return self.python(stage, *words, folder=self.code) is Ending.SUCCEEDED

    def measure(self, stage: str, *rows: str) -> bool:
        options = [
            self.data_option,
            f"--device={self.args.device}",
            f"--repeats={self.args.repeats}",
        ]
        ending = self.python(stage, "benchmarks/table.py", *options, *rows, folder=self.code)
        return ending is Ending.SUCCEEDED

    def replay(self) -> bool:
        has_passed = self.pytest("replay", "tests/engine/test_replay.py")
        return has_passed and self.measure("replay", "replay")

    def doctor(self) -> bool:
        return self.fedrepro("doctor", "doctor") is Ending.SUCCEEDED

    def tests(self) -> bool:
        engine = ["tests/engine/test_devices.py", "tests/engine/test_stand_in_gpu.py"]
        return self.pytest("tests", *engine, "tests/jobs")

    def benchmark(self) -> bool:
        return self.measure("benchmark", *self.args.rows)

    def programme(self) -> bool:
        """Train for the minutes that were given, and copy what is trained to the output folder."""
        deadline = time.time() + 60 * self.args.minutes - SAVING_SECONDS
        ending = Ending.SUCCEEDED
        for conditions in PROGRAMME:
            seconds_left = deadline - time.time()
            if ending is not Ending.SUCCEEDED or seconds_left <= 0:
                break
            only = [f"--only={condition}" for condition in conditions]
            ending = self.fedrepro("programme", "run", "train", *only, seconds=seconds_left)
        for kind in ("run", "warmup"):
            trained = self.work / "results/cache" / kind
            if trained.exists():
                shutil.copytree(trained, self.out / "cache" / kind, dirs_exist_ok=True)
        return ending is not Ending.FAILED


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
        if stage in GPU_STAGES and not passed[stage]:
            break
    verdicts = []
    for stage, has_passed in passed.items():
        verdict = "passed" if has_passed else "FAILED"
        verdicts.append(f"{stage}: {verdict}")
    print("\n" + ", ".join(verdicts))
    if "programme" in passed:
        print(f"Take {args.out} home, and pass it to `fedrepro run paper --reuse`.")
    if not all(passed.values()):
        sys.exit(1)


if __name__ == "__main__":
    main()
