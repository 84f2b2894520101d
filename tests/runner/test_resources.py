from pathlib import Path

import pytest

from fedrepro.errors import InputError
from fedrepro.runner.resources import Cluster


def test_each_job_asks_for_its_own_work_and_retries_ask_for_more_up_to_the_limit(plan):
    Path("slurm.yaml").write_text("account: 123\npartition: c\ngpu_partition: g\ntime_limit: 2d\n")
    small, large = plan(
        {"extends": "fedcor/fashion-mnist-2spc", "methods": ["random"], "seeds": [1]},
        {"extends": "cbafed/isic2018", "methods": ["cbafed"], "seeds": [1]},
    ).targets
    cluster = Cluster.load()
    assert cluster.account == "123"
    assert (cluster.gres_of(small), cluster.partition_of(small)) == ("", "c")
    assert (cluster.gres_of(large), cluster.partition_of(large)) == ("gpu:1", "g")
    assert cluster.minutes(small, 1) < cluster.minutes(small, 2) < 60
    assert cluster.minutes(large, 3) == 2 * 24 * 60
    assert cluster.memory_mb(small, 1) < cluster.memory_mb(large, 1) < cluster.memory_mb(large, 2)
    assert Cluster(gpus="never").gres_of(large) == ""


@pytest.mark.parametrize("typed", ["12:00:00", "12", "0h", "1-00:00"])
def test_an_ambiguous_time_limit_is_refused(plan, typed):
    Path("slurm.yaml").write_text(f"time_limit: {typed}")
    with pytest.raises(
        InputError, match=r"slurm\.yaml: time_limit: write a whole number with a unit"
    ):
        Cluster.load()
