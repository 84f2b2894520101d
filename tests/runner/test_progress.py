from dataclasses import replace

from project import SELECTION

from fedrepro.files import write_json
from fedrepro.jobs.job import Cost
from fedrepro.runner.progress import TrainingProgress


def test_progress_is_the_share_of_the_estimated_work_that_was_left_at_the_start(plan):
    planned = plan(SELECTION)
    short, long = planned.targets
    short, long = replace(short, cost=Cost(100)), replace(long, cost=Cost(1800))
    write_json(long.artifact.progress, {"round": 2, "rounds": 4})
    progress = TrainingProgress(planned, [short, long])
    progress.watched = {job.name: job for job in (short, long)}
    assert progress.line(5) == "Progress: 0 % of the training (0 of 2 jobs)."

    write_json(short.artifact.progress, {"round": 2, "rounds": 4})
    write_json(long.artifact.progress, {"round": 3, "rounds": 4})
    progress.update()  # 50 and 450 of 1,000 seconds
    assert progress.line(600) == (
        "Progress: 50 % of the training (0 of 2 jobs), roughly 10 minutes left."
    )


def test_a_job_that_was_stopped_after_its_last_round_has_no_training_left(plan):
    planned = plan(SELECTION)
    job = planned.targets[0]
    write_json(job.artifact.progress, {"round": 4, "rounds": 4})
    progress = TrainingProgress(planned, [job])
    assert progress.line(5) == "Progress: 100 % of the training (0 of 1 jobs)."
