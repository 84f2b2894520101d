"""The protocol of the presets `few-labels/…`: one start, one schedule, and counted steps."""

from math import ceil

import numpy as np
import pytest
import tiny

from fedrepro.semisupervised.bounds import epochs_for

SCENARIOS = ["labelled-clients", "every-client", "server"]
OPTIONS = tiny.SEMI | {"sizes": (24, 18, 16, 20, 9, 14), "rounds": 2, "batch_size": 4}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_all_rows_of_a_preset_share_their_warm_up_and_their_schedule(plan, scenario):
    planned = plan({"extends": f"few-labels/{scenario}", "seeds": [1]})
    [study] = planned.manifest.studies
    assert len({run.input_folders["warmup"] for run in planned.targets}) == 1
    trainings = [run.settings["training"] for run in planned.targets]
    [(rounds, halvings)] = {(each["rounds"], tuple(each["lr_halved_after"])) for each in trainings}
    assert len(halvings) == 2
    assert 0.6 * rounds < halvings[0] < halvings[1] < rounds
    assert study.baseline == ["FedAvg lower bound"]
    assert "fedavg-residual" not in {run.method for run in study.runs}
    assert not any(run.changes.get("strong_view") for run in study.runs)


@pytest.mark.parametrize(
    ("stated", "halvings"),
    [({}, [4, 5]), ({"rounds": 60}, [40, 50]), ({"rounds": 60, "lr_halved_after": [7]}, [7])],
)
def test_the_halvings_stay_near_the_end_of_a_longer_study(plan, stated, halvings):
    study = {"extends": "few-labels/labelled-clients", "methods": ["cbafed"], "seeds": [1]}
    assert plan(study | stated).targets[0].settings["training"]["lr_halved_after"] == halvings


def test_a_presets_baseline_goes_with_its_method(plan):
    study = {"extends": "few-labels/server", "methods": ["cbafed", "sage"], "seeds": [1]}
    assert plan(study).manifest.studies[0].baseline == []


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("fedavg-upper", {"warm_start": True}),
        ("fedavg-lower", {"steps_per_round": 20}),
        ("cbafed", {"warmup_connection": False, "connect_every": 1}),
        ("sage", {"warm_start": True}),
    ],
)
def test_each_row_starts_from_the_plain_warm_up(name, settings, scenario):
    options = OPTIONS | {"scenario": scenario, "warmup_round_epochs": 1}
    plain = tiny.begun(tiny.component("fedavg-residual", local_connection=False), **options)
    started = tiny.begun(tiny.component(name, **settings), **options)
    assert tiny.identical(started.server.weights, plain.server.weights)
    assert not tiny.identical(tiny.finish(started).server.weights, plain.server.weights)


def test_the_epochs_come_nearest_to_the_steps():
    assert epochs_for(1400, [3000], 64) == 30  # of 47 steps
    assert epochs_for(230, [150, 100, 200, 64, 65], 64) == 19  # of 3 + 2 + 4 + 1 + 2 steps
    assert epochs_for(1, [3000], 64) == 1


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_lower_bound_takes_about_its_steps_and_all_are_counted(scenario):
    method = tiny.component("fedavg-lower", steps_per_round=60)
    run = tiny.finished(method, **OPTIONS, scenario=scenario)
    steps = [tiny.column(run, name)[-1] or 0 for name in ("local_steps", "server_steps")]
    assert sum(steps) == pytest.approx(60, abs=6)  # It trains whole epochs, of up to ten steps.
    assert bool(steps[1]) == (scenario == "server") == (not steps[0])


def test_a_round_of_the_lower_bound_is_plain_training_on_the_labels():
    run = tiny.begun(tiny.component("fedavg-lower", steps_per_round=18), **OPTIONS)
    [labelled] = run.server.with_labels
    client, naive = tiny.turn(run, labelled), tiny.Naive(run, run.server.training.lr)
    client.epochs = range(round(18 / ceil(client.size / 4)))
    expected = naive.epochs(client)
    run.advance()
    tiny.assert_close(run.server.weights, expected)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_lower_bound_never_sees_an_unlabelled_image(scenario):
    def trained(data):
        method = tiny.component("fedavg-lower", steps_per_round=20)
        return tiny.finished(method, **OPTIONS, scenario=scenario, prepared=data)

    first = trained(tiny.data(sum(OPTIONS["sizes"])))
    other = tiny.data(sum(OPTIONS["sizes"]))
    hidden = first.partition.visible_labels(other.train_labels) < 0
    assert hidden.any()
    other.train_images[hidden] = np.flip(other.train_images[hidden], axis=-1)
    assert tiny.identical(trained(other).server.weights, first.server.weights)


def test_a_client_that_trains_twice_in_a_round_counts_twice():
    method = tiny.component("rscfed", subsets=3, subset_size=4)
    options = OPTIONS | {"sizes": (8, 8, 8, 8), "local_epochs": 1}
    run = tiny.finished(method, **options)
    assert tiny.column(run, "local_steps")[-1] == 3 * 4 * 2
