"""Checks one run, by training it afresh on a device like its own and judging the result."""

from dataclasses import dataclass, replace

from fedrepro.data.prepared import Prepared
from fedrepro.engine import hardware
from fedrepro.engine.history import COUNTABLE, TAKEN_COLUMNS
from fedrepro.engine.loop import Recipe
from fedrepro.engine.state import RunState
from fedrepro.verification.courses import Course
from fedrepro.verification.inputs import NotChecked, RunInputs
from fedrepro.verification.judging import CheckOutcome, judge
from fedrepro.verification.machines import device_for, has_same_rounding
from fedrepro.verification.personal import judge_personal_models
from fedrepro.verification.retraining import Retraining, RetrainingTask, WarmupTrainers, course_of
from fedrepro.verification.stored import StoredRun


@dataclass(frozen=True, eq=False)
class Check:
    """A check holds a run that is to be trained again, here or in another process."""

    inputs: RunInputs
    rounds: int
    warmup_digest: str | None
    """The digest is the same for all runs that start from one warm-up."""
    threads: int
    memory_mb: int

    @property
    def run(self) -> StoredRun:
        return self.inputs.run

    def carry_out(self, warmup_trainers: WarmupTrainers) -> CheckOutcome:
        try:
            with self.inputs.loaded_recipe() as recipe:
                return self.train_and_judge(recipe, warmup_trainers)
        except NotChecked as reason:
            return CheckOutcome("not checked", str(reason))

    def train_and_judge(self, recipe: Recipe, warmup_trainers: WarmupTrainers) -> CheckOutcome:
        data = Prepared.load(self.inputs.data_folder)
        device = hardware.set_up(device_for(self.run), recipe.training)
        task = RetrainingTask(recipe, data, self.inputs.partition(data), device)
        retraining = Retraining(task, self.rounds, warmup_trainers)
        last = retraining.last_state()
        outcome = self.judge_rounds(retraining, course_of(last))
        return self.with_personal_models(outcome, retraining, last)

    def judge_rounds(self, retraining: Retraining, ours: Course) -> CheckOutcome:
        stored = Course(self.run.ended.rows(), self.run.record.diverged_round)
        left_out: set[str] = set()
        if self.run.own_parts:
            left_out = unrepeatable_columns(retraining, ours, stored)
        ours = ours.without(left_out)
        rounds_alike = has_same_rounding(self.run, retraining.task.device)
        outcome = judge(ours, stored, rounds_alike, retraining.twins(ours))
        if not left_out:
            return outcome
        names = ", ".join(sorted(left_out))
        remark = f"Left out, as two trainings here do not agree on it either: {names}"
        return outcome.remarking(remark)

    def with_personal_models(
        self, of_rounds: CheckOutcome, retraining: Retraining, last: RunState
    ) -> CheckOutcome:
        """Judge any personal models too, or say that the retraining ended before their round."""
        stored = self.run.ended.arrays().get("client_recalls")
        if stored is None or of_rounds.word == "different":
            return of_rounds
        unchecked = "Its personal models were not checked"
        if last.diverged_round:
            return of_rounds.remarking(f"{unchecked}, as it diverges here")
        stored_rows = self.run.ended.rows()
        if len(last.history.rows) < len(stored_rows):
            last_round = stored_rows[-1]["round"]
            return of_rounds.remarking(f"{unchecked}, which takes --rounds {last_round}")
        ours = retraining.task.client_recalls(last)
        rounds_alike = has_same_rounding(self.run, retraining.task.device)
        twins = retraining.twins_recalls()
        return judge_personal_models(of_rounds, ours, stored, rounds_alike, twins)


def unrepeatable_columns(retraining: Retraining, ours: Course, stored: Course) -> set[str]:
    """Return a plug-in's columns, such as seconds, that vary though the training repeats."""
    suspects = ours.columns_unlike(stored) - TAKEN_COLUMNS - COUNTABLE
    if not suspects:
        return set()
    second_course = replace(retraining, warmup_trainers={}).course()
    varying = ours.columns_unlike(second_course)
    if "loss" in varying:  # The training itself does not repeat, which excuses nothing.
        return set()
    return suspects & varying
