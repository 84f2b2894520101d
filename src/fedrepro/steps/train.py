"""Train a warm-up or a run, carrying on from its checkpoint if it has one."""

import gc
import signal
from contextlib import nullcontext
from typing import Any

from fedrepro.plan.job import Job
from fedrepro.plan.machine import claim_gpu
from fedrepro.plan.reads import Recorder
from fedrepro.steps.harness import commanded, perform


def train(job: Job) -> dict[str, Any]:
    recorder = Recorder(job)
    with claim_gpu(job.local["device"]) or nullcontext(), recorder.recording():
        gc.disable()  # collecting while torch's many objects are made adds a third to the start
        from fedrepro.steps.session import Session  # torch must not see the GPUs before the claim

        session = Session(job, recorder)
        gc.freeze()
        gc.enable()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, session.interrupt)
        return session.complete()


if __name__ == "__main__":
    with commanded() as job:
        perform(job, train)
