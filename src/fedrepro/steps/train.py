"""Train a warm-up or a run, carrying on from its checkpoint if it has one."""

import gc
import signal
from typing import Any

from fedrepro.jobs.gpus import claiming_gpu
from fedrepro.jobs.job import Job
from fedrepro.jobs.performing import perform, run_step
from fedrepro.jobs.recorder import Recorder


def train(job: Job) -> dict[str, Any]:
    """Train the job to its end, and return the facts for its record."""
    recorder = Recorder(job)
    with claiming_gpu(job), recorder.recording():
        gc.disable()  # collecting while torch's many objects are made adds a third to the start
        # torch must not see the GPUs before the claim.
        from fedrepro.engine.hardware import keep_freed_memory
        from fedrepro.jobs.trainer import Trainer

        keep_freed_memory()
        trainer = Trainer(job, recorder)
        gc.freeze()
        gc.enable()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, trainer.interrupt)
        # Some systems kill a user's processes soon after the user has logged out.
        signal.signal(signal.SIGHUP, trainer.save_soon)
        return trainer.complete()


if __name__ == "__main__":
    run_step(lambda job: perform(job, train))
