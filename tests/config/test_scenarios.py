"""What each scenario of labels admits."""

import pytest
from project import SMALL

from fedrepro.errors import InputError
from fedrepro.jobs.recipe import recipe_of

EVERY, SERVER = {"at": "every-client", "per_class": 6}, {"at": "server", "share": 0.1}


def study(labels, *methods, **settings):
    typed = {"extends": "cbafed/fashion-mnist", "dataset": SMALL, "model": "small-cnn"}
    return typed | {"seeds": [1], "labels": labels, "methods": list(methods)} | settings


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        (study(EVERY, "fedirm"), "needs two kinds of client"),
        (study(EVERY, "fed-consist"), "needs two kinds of client"),
        (study(SERVER, "rscfed"), "few of its subsets would hold the server"),
        (study(EVERY, {"method": "fedavg-lower", "selector": "powd"}), "point of reference"),
        (study(SERVER, "fedcor"), "Set `labels: null`"),
        (study(SERVER, "sage", labelled_clients=2), "two scenarios"),
        (study({"at": "server"}, "sage"), "give `per_class` or `share`"),
        (study(EVERY | {"share": 0.1}, "sage"), "not both"),
        (study({"at": "clients", "share": 0.1}, "sage"), "'every-client' or 'server'"),
        (study(EVERY, "sage", partition="dirichlet-pairs", clients=5), "even number"),
        (study(EVERY, "sage", warmup_epochs=5), "warmup_epochs has no effect"),
        (study(EVERY, "sage", unlabelled_lr=0.5), "unlabelled_lr has no effect"),
        (study(EVERY, "cbafed", local_epochs=2), "local_epochs has no effect"),
        (study(SERVER, "sage", labelled_images=5), "labelled_images has no effect"),
        ({"extends": "cbafed/fashion-mnist-very-few", "labels": SERVER}, "labelled_images has no"),
        (study({"at": "server", "per-class": 5}, "sage"), "labels.per-class: .* 'per_class'"),
        (study({"per_class": 5}, "sage"), "labels.at: this setting is required"),
        (study(EVERY, {"method": "sage", "labels": EVERY, "labels.share": 0.2}), "given too"),
        (study(None, "sage", labelled_clients=None), "needs `labelled_clients` or `labels`"),
    ],
)
def test_what_does_not_suit_is_refused_with_the_reason(plan, typed, words):
    with pytest.raises(InputError, match=words):
        plan(typed)


@pytest.mark.parametrize(
    ("name", "values", "wanted"),
    [
        ("per_class", [2, 3], [SERVER | {"per_class": n, "share": None} for n in (2, 3)]),
        ("at", ["every-client"], [{"at": "every-client", "per_class": None, "share": 0.1}]),
    ],
)
def test_a_sweep_reaches_inside_labels(plan, name, values, wanted):
    swept = plan(study(SERVER, {"method": "sage", "sweep": {f"labels.{name}": values}}))
    assert [run.label for run in swept.manifest.runs] == [
        f"SAGE, labels.{name}={value}" for value in values
    ]
    alone = [plan(study(labels, "sage")).targets[0].name for labels in wanted]
    assert [job.name for job in swept.targets] == alone


def test_a_users_method_must_say_that_it_uses_each_clients_labels(plan, tmp_path):
    source = "from fedrepro import SemiSupervised\nclass Mine(SemiSupervised):\n"
    source += "    def train_unlabelled(self, server, client): return 0\n"
    (tmp_path / "mine.py").write_text(source)
    plan(study(SERVER, "mine.py:Mine"))
    with pytest.raises(InputError, match="known_labels"):
        plan(study(EVERY, "mine.py:Mine"))
    (tmp_path / "mine.py").write_text(source + "    unsuited = {}\n")
    assert len(plan(study(EVERY, "mine.py:Mine")).targets) == 1


@pytest.mark.parametrize(
    ("labels", "adapted", "warmed"),
    [
        (None, ["sage"], ["fedavg-lower", "cbafed", "sage"]),
        (EVERY, ["cbafed"], ["cbafed"]),
        (SERVER, ["cbafed", "sage"], ["fedavg-lower", "cbafed", "sage"]),
    ],
)
def test_all_methods_share_the_labels_and_those_away_from_home_are_marked(
    plan, labels, adapted, warmed
):
    made = plan(study(labels, "fedavg-upper", "fedavg-lower", "cbafed", "sage"))
    runs, jobs = made.manifest.runs, made.targets
    assert len({job.input_signatures["partition"] for job in jobs}) == 1
    assert [run.method for run in runs if run.adapted] == adapted
    assert [
        r.method for r, job in zip(runs, jobs, strict=True) if "warmup" in job.input_signatures
    ] == warmed
    assert made.manifest.studies[0].poses_other_problem == bool(labels)
    assert [bool(recipe_of(job).method.warmup()) for job in jobs] == [
        r.method in warmed for r in runs
    ]
