"""What a method declares of itself is true, and is what an older manifest is read as."""

import json

import pytest
import tiny
from project import ROOT, SELECTION, SEMI

from fedrepro.config.registry import METHODS
from fedrepro.declarations import ARRAYS
from fedrepro.store.manifest import StudyEntry
from fedrepro.store.upgrade.manifests import upgraded_study

STUDY_FIELDS = {
    *("name", "note", "preset", "experiment", "paper_dataset", "dataset", "own_images"),
    *("reductions", "settings", "data", "use_of_data", "test_sites", "baseline", "tuned"),
}
RUN_FIELDS = {"key", "method", "label", "seed", "changes", "sweep", "adapted"}
ALWAYS_STORED = {"class_counts", "sizes", "labelled", "classes", "selections"}
WITH_PSEUDO_LABELS = {"pseudo_correct", "first_round_precision"}


@pytest.mark.parametrize("name", METHODS)
def test_a_method_records_just_the_outputs_that_it_declares(name):
    component, options = tiny.case(name, rounds=3)
    recorded = tiny.finished(component, **options).details().keys() - ALWAYS_STORED
    declared = {ARRAYS[output] for output in component.shown_outputs}
    if "pseudo labels" in component.shown_outputs:
        declared |= WITH_PSEUDO_LABELS
    assert recorded == declared


def as_released(study):
    stored = study.model_dump(mode="json", include=STUDY_FIELDS)
    runs = [run.model_dump(mode="json", include=RUN_FIELDS) for run in study.runs]
    return json.loads(json.dumps(stored | {"runs": runs}))


SWEPT = {"sweep": {"clients": [5, 10]}}
STUDIES = [
    SELECTION
    | {
        "name": "selectors",
        "validation": 0.1,
        "baseline": "Rand",
        "method_settings": {},
        "methods": [
            {"method": "random"} | SWEPT,
            {
                "method": "powd",
                "label": "Ours",
                "rounds": 9,
                "evaluate_every": 3,
                "partition": "iid",
            },
            {"method": "afl", "sweep": {"sharpness": [0, 1]}},
            *("fedcor-2023", "clustered", "divfl", "oort", "hics"),
        ],
    },
    SEMI
    | {
        "labels": {"at": "every-client", "per_class": 4},
        "method_settings": {"cbafed": {"connect_every": 3}},
        "methods": [
            *("fedavg-upper", "fedavg-lower", "fixmatch", "sage", "flexmatch", "cbafed"),
            {"method": "cbafed", "selector": "hics", "clients_per_round": 2},
            {"method": "fedavg-residual", "sweep": {"labels.share": [0.1, 0.2]}},
        ],
    },
]


@pytest.mark.parametrize("typed", [(ROOT / "config/paper.yaml").read_text(), *STUDIES], ids=len)
def test_a_released_manifest_is_read_as_todays_planner_would_write_it(plan, typed):
    # An older label has lost its paths already, and an older folder has no checkpoints.
    unknown = {"runs": {"__all__": {"typed_label", "is_built_in"}}}
    for study in plan(typed).manifest.studies:
        upgraded = StudyEntry.model_validate(upgraded_study(as_released(study), {}))
        assert upgraded.model_dump(exclude=unknown) == study.model_dump(exclude=unknown)
