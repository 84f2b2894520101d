import numpy as np
import pytest
from analysis.synthetic import AWKWARD, Experiment, labelling_run, selection_run

from fedrepro.analysis.collect import write_long_tables
from fedrepro.analysis.figures import write_figures
from fedrepro.analysis.report import write_report
from fedrepro.analysis.tables import write_tables
from fedrepro.files import write_text


@pytest.fixture
def experiment(tmp_path):
    return Experiment(tmp_path)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A folder with every kind of output, runs in every state, and awkward text throughout."""
    rng = np.random.default_rng(0)
    made = Experiment(tmp_path_factory.mktemp("built"), note="A <demo> & 100% not comparable.")
    made.study("fedcor/cifar10-2spc", "comparison", name="../Été $1", rounds=12, target=0.6)
    for seed in (1, 2, 3):
        selection_run(made, rng, "fedcor", seed, 0.8, 0.1)
        selection_run(made, rng, "random", seed, 0.4, 0.1)
    selection_run(made, rng, "gaussian-check", 1, 0.4, 0.1)
    for index, label in enumerate(AWKWARD):
        selection_run(made, rng, f"own.py:Own{index}", 1, 0.7, 0.2, label=label)
    for every in (10, "never"):
        sweep = {"refit_every": every}
        selection_run(
            made, rng, "fedcor", 1, 0.7, 0.2, label=str(every), sweep=sweep, changes=sweep
        )
    made.run("afl", 1, [0.1, 0.2], diverged=2)
    write_text(made.run("powd", 1).failure, "Out of memory")
    made.run("powd", 2)
    study = made.manifest.studies[0]
    study.baseline, study.tuned = ["random"], {"fedcor, tuned": ["10", "never"]}
    study.test_sites = {site: list(range(at, 60, 7)) for at, site in enumerate(AWKWARD)}

    made.study("cbafed/cifar100", "table-1", reductions=["model mlp, not resnet18"])
    for method in ("fedavg-upper", "fedavg-lower", "fedavg-residual", "rscfed", "cbafed"):
        labelling_run(made, rng, method, 1, 0.8, classes=20)
    labelling_run(made, rng, "pseudo-label", 1, 0.7, classes=20, changes={"unlabelled_epochs": 5})
    made.study("cbafed/svhn", "table-1", name="again")
    for method in ("rscfed", "cbafed"):
        made.finals(method, [70, 75])
    made.manifest.title = "Is <mine> better?"
    results = made.collect()
    for write in (write_long_tables, write_tables, write_figures, write_report):
        write(results)
    return made.folder
