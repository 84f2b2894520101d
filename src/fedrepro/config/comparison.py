"""Which of a study's variants are tuned, and which the others are compared with."""

from fedrepro.config.studies import Study
from fedrepro.config.variants import Variant, has_rounds
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.summary import Summary
from fedrepro.errors import InputError

Grids = dict[str, list[str]]


def tuned_sweeps(variants: list[Variant], data: Summary) -> Grids:
    """A sweep over the partition poses other problems, and is no choice that a method makes."""
    grids: Grids = {}
    for each in variants:
        is_choice = each.sweep and not each.sweep.keys() & PartitionSettings.model_fields.keys()
        if is_choice and (each.study.validation or data.validation):
            grids.setdefault(f"{each.title}, tuned", []).append(each.label)
    return grids


def check_metric(study: Study, variants: list[Variant], labels: list[str]) -> None:
    """`labels` are the baseline's, and those of tuned sweeps."""
    for each in variants if study.metric == "rounds_to_target" else ():
        if each.label in labels and not has_rounds(each.method):
            raise InputError(
                f"metric: {each.label} ends with its warm-up, so it has no rounds to target. "
                "It can be neither the baseline nor tuned by them."
            )


def baseline_labels(study: Study, variants: list[Variant], tuned: Grids) -> list[str]:
    if (typed := study.baseline) is None:
        return []
    spellings = (
        [each.label for each in variants if each.label == typed],
        [each.label for each in variants if each.name == typed],
        [each.label for each in variants if typed.lower() in (each.title.lower(), each.name)],
    )
    found = next(filter(None, spellings), [])
    labels = "; ".join(each.label for each in variants)
    is_grid = found in tuned.values()
    if not is_grid and {*found} & {label for grid in tuned.values() for label in grid}:
        raise InputError(
            f"baseline: '{typed}' is not one method, as a sweep's value is chosen on the "
            "validation split. Give the entry that you mean a `label`, and name that."
        )
    if len(found) != 1 and not is_grid:
        several = f"{len(found)} methods" if found else "no method"
        raise InputError(f"baseline: '{typed}' names {several}. Use one of these labels: {labels}")
    if len(found) == len(variants):
        raise InputError("baseline has no effect, as there is no other method. Leave it out.")
    return found
