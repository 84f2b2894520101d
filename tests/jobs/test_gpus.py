import os
from contextlib import ExitStack

from fedrepro.jobs.gpus import own_gpu


def test_local_jobs_each_get_a_gpu_of_their_own(tmp_path, monkeypatch):
    def start(job):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
        job.enter_context(own_gpu("auto"))
        return os.environ["CUDA_VISIBLE_DEVICES"]

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with ExitStack() as first, ExitStack() as others:
        assert (start(first), start(others)) == ("2", "5")
        first.close()
        assert start(others) == "2"
