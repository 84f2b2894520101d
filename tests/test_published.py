"""What results/published/ says follows from the data beside it."""

import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from analysis.synthetic import contents
from project import ROOT
from scipy import stats

from fedrepro import load_results
from fedrepro.analysis.collect import collect
from fedrepro.analysis.index import SUFFIXES, read_index
from fedrepro.analysis.publish import overview
from fedrepro.analysis.report import write_report
from fedrepro.analysis.tables import write_tables
from fedrepro.config.presets import preset
from fedrepro.config.studies import load_config
from fedrepro.errors import Damaged
from fedrepro.plan.planner import make_plan

PUBLISHED = ROOT / "results" / "published"
FEDCOR = PUBLISHED / "1-fedcor-fashion-mnist"
CBAFED = PUBLISHED / "2-cbafed-fashion-mnist"
CBAFED_CIFAR = PUBLISHED / "3-cbafed-cifar10"
CBAFED_RESNET = PUBLISHED / "4-cbafed-resnet18"
FEDCOR_CIFAR = PUBLISHED / "5-fedcor-cifar10"
CBAFED_MORE_SEEDS = PUBLISHED / "7-cbafed-more-seeds"
NUMBER = r"−?\d+(?:[.,]\d+)*"
NUMBERS = re.compile(rf"{NUMBER}(?: \[{NUMBER}, {NUMBER}\]| ± {NUMBER})?")
"""Each with its interval or its spread, if it has one, so that a match is no accident."""
with_the_joint_report = pytest.mark.xdist_group("joint")  # so that it is built only once
each_part = pytest.mark.parametrize(
    "part",
    [path for path in sorted(PUBLISHED.iterdir()) if path.is_dir()],
    ids=lambda path: path.name,
)


def stale_files(part, tmp_path):
    """Those that differ when the tables and the report are built again from the rounds."""
    derived = shutil.ignore_patterns("tables", "runs.csv", "report.html")
    copy = shutil.copytree(part, tmp_path / part.name, ignore=derived)
    header, *rows = (part / "runs.csv").read_text("utf-8").splitlines(keepends=True)
    pending = [row for row in rows if ",pending," in row]  # where they stand is stored only there
    (copy / "runs.csv").write_text("".join([header, *pending]), "utf-8")
    collect(copy, tmp_path / "no cache")
    write_tables(copy)
    write_report(copy)
    ours, published = contents(copy), contents(part)
    paths = (path for path in ours | published if path.suffix != ".gz")
    return [str(path) for path in paths if ours.get(path) != published.get(path)]


@each_part
def test_a_part_is_whole_and_rebuilds_its_own_tables(part, tmp_path):
    assert stale_files(part, tmp_path) == [], f"Run: fedrepro report {part.relative_to(ROOT)}"
    for entry in read_index(part / "figures"):
        assert all(
            (part / "figures" / (entry["name"] + each)).exists() for each in SUFFIXES["figures"]
        )


def test_an_edited_table_or_a_lost_run_is_noticed(tmp_path):
    part = shutil.copytree(CBAFED_RESNET, tmp_path / "sent" / CBAFED_RESNET.name)
    table = part / "tables/cbafed-table-1.csv"
    table.write_text(table.read_text("utf-8").replace("72.0", "82.0"), "utf-8")
    assert stale_files(part, tmp_path / "edited") == ["tables/cbafed-table-1.csv"]
    min(part.glob("details/*")).unlink()
    with pytest.raises(Damaged, match="details"):
        stale_files(part, tmp_path / "lost")


@each_part
def test_a_part_is_its_configuration_run_from_committed_code(part, tmp_path, monkeypatch):
    def runs(manifest):
        return [
            (study.name, study.reductions, run.label, run.seed)
            for study in manifest.studies
            for run in study.runs
        ]

    monkeypatch.chdir(tmp_path)
    results, config = load_results(part), f"config/published/{part.name}.yaml"
    assert results.manifest.command == f"fedrepro run {config}"
    assert runs(results.manifest) == runs(make_plan(load_config(ROOT / config)).manifest)
    ended = results.runs[results.runs["status"] != "pending"]  # a part may come in pieces
    assert set(ended["status"]) - {"diverged"} == {"finished"}
    assert ended["commit"].str.fullmatch("[0-9a-f]{7,}").all()
    assert ended["hardware"].all()


@pytest.mark.parametrize("number", [1, 2, 3, 4, 5, 7, 8, 9, 10, 12, 13, 15, 16])
def test_the_parts_that_the_manual_quotes_are_complete(number):
    (part,) = PUBLISHED.glob(f"{number}-*")
    assert set(load_results(part).runs["status"]) == {"finished"}


def test_the_overview_is_that_of_the_parts():
    assert (PUBLISHED / "README.md").read_text("utf-8") == overview(PUBLISHED)


def test_all_of_it_is_small():
    assert sum(map(len, contents(PUBLISHED).values())) < 50e6


@pytest.fixture(scope="module")
def joint(tmp_path_factory):
    """The one report, made where there is no data set and no cache."""
    command = [sys.executable, "-m", "fedrepro", "report", "all-published", "--reuse", PUBLISHED]
    subprocess.run(command, cwd=(work := tmp_path_factory.mktemp("joint")), check=True)
    assert not (work / "results/cache").exists()
    return work / "results/all-published"


@with_the_joint_report
def test_the_joint_report_has_every_published_run_and_the_readmes_numbers(joint):
    def ended(*frames):
        runs = pd.concat(frames).query("status != 'pending'").drop_duplicates("key")
        return runs.set_index("key").sort_index()[["status", "final_accuracy", "commit"]]

    parts = [load_results(each).runs for each in sorted(PUBLISHED.glob("*/"))]
    whole = [runs for runs in parts if "pending" not in set(runs["status"])]  # others may wait
    ours = load_results(joint).runs
    assert set(ended(*whole).index) <= set(ours["key"]) == set(ended(ours).index)
    pd.testing.assert_frame_equal(ended(ours), ended(*parts).loc[ended(ours).index])
    page = (joint / "report.html").read_text("utf-8")
    assert "published/1-fedcor-fashion-mnist, at commit 5df8fb0" in page

    results = re.search(
        "## What we found(.*)## Manual", (ROOT / "README.md").read_text("utf-8"), re.S
    )[1]
    quoted = set(NUMBERS.findall(re.sub(r"\]\(.*?\)", "", results)))
    assert len(quoted) > 10
    assert quoted - set(NUMBERS.findall(re.sub("<.*?>", " ", page))) == set()

    # A study in pieces is judged on all its seeds.
    pieces = (last_round(part, "cbafed-fashion-mnist") for part in (CBAFED, CBAFED_MORE_SEEDS))
    last = pd.concat(pieces)
    low, high = stats.ttest_rel(last["CBAFed"], last["RSCFed"]).confidence_interval()
    assert len(last) == 8
    assert f"[{low:.1f}, {high:.1f}] points over RSCFed" in page.replace("−", "-")


@with_the_joint_report
def test_the_joint_report_tells_what_was_chosen_after_seeing_the_data(joint):
    def table(name):
        return pd.read_csv(joint / "tables" / f"{name}.csv", index_col=0)

    for name in ("with-scaffold", "with-fedavgm"):
        assert "after seeing both" in table(f"{name}_comparison")["Note"].iloc[0]
    assert table("with-fedavgm-by-accuracy_comparison")["Verdict"].tolist() == ["worse"]
    gaussian = table("claims").loc["Loss changes are close to Gaussian", "Ours"]
    assert len(re.findall(r"Distance 0\.\d+", gaussian)) == 5
    assert "A limit of 0.053 for our 0.05" in gaussian


@with_the_joint_report
def test_pow_d_is_not_bold_on_dir_where_only_its_first_touch_is_early(joint, accuracies):
    steady = (accuracies["fedcor-fashion-mnist-dir"].rolling(10).mean() >= 0.64).any()
    table = pd.read_csv(joint / "tables/fedcor-fashion-mnist-dir_target.csv", index_col=0)
    for label, count in steady.groupby("label").sum().items():
        assert table.loc[label, "Reached steadily"] == f"{count} of 20"
    board = (joint / "tables/leaderboard-selectors.md").read_text("utf-8")
    assert re.findall(r"^\| (\S+).*\*\*", board, re.M) == ["FedCor"]


@pytest.mark.parametrize("optimiser", ["FedProx", "SCAFFOLD", "FedAvgM"])
def test_the_manual_gives_fedcors_gain_with_an_optimiser_by_all_three_measures(optimiser):
    rounds = pd.read_csv(PUBLISHED / "10-combinations/rounds.csv.gz")
    rounds = rounds[rounds["study"] == f"with-{optimiser.lower()}"]
    curves = 100 * rounds.pivot(index="round", columns=["method", "seed"], values="accuracy")
    reached = curves >= 69
    measures = [
        (-reached.idxmax().where(reached.any(), 500), 0),
        (curves.loc[500], 1),
        (curves.loc[1:100].mean(), 1),
    ]
    cells = [optimiser]
    for values, digits in measures:
        gains = values["fedcor"] - values["random"]
        low, high = stats.ttest_1samp(gains, 0).confidence_interval()
        cells.append(f"{gains.mean():.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]")
    manual = (ROOT / "docs/combining.md").read_text("utf-8").replace("−", "-")
    assert " | ".join(cells) in manual


@pytest.mark.parametrize("partition", ["2spc", "1spc", "dir"])
def test_the_presets_hold_the_values_that_tuning_chose(plan, partition):
    path = PUBLISHED / "13-tuning-rivals/tables" / f"tuning-{partition}_tuning.csv"
    chosen = pd.read_csv(path).query("Chosen == 'yes'")["Method"]
    study = {"extends": f"fedcor/fashion-mnist-{partition}", "methods": ["hics", "divfl"]}
    hics, divfl = (job.settings["selector"] for job in plan(study | {"seeds": [1]}).targets)
    assert chosen.tolist() == [
        f"HiCS-FL, temperature={hics['temperature']}",
        f"DivFL, stochastic={divfl['stochastic']}",
    ]


@pytest.mark.parametrize("scenario", ["labelled-clients", "every-client", "server"])
def test_a_presets_warm_up_ends_where_its_validation_accuracy_levels_off(scenario):
    rounds = pd.read_csv(PUBLISHED / "16-plateaus/rounds.csv.gz")
    rounds = rounds[(rounds["study"] == f"plateau-{scenario}") & (rounds["round"] > 0)]
    means = rounds.groupby(-(-rounds["round"] // 50) * 50)["validation_accuracy"].mean()
    plateau = means.index[means >= means.max() - 0.005][0]
    assert preset(f"few-labels/{scenario}")[0]["warmup_epochs"] == plateau


@pytest.fixture(scope="module")
def accuracies():
    """Rounds × (study, method, seed), read with no code of ours."""
    rounds = pd.read_csv(FEDCOR / "rounds.csv.gz")
    rounds = rounds[rounds["study"].str.endswith(("spc", "dir"))]
    return rounds.pivot(index="round", columns=["study", "label", "seed"], values="accuracy")


@pytest.mark.parametrize(
    ("partition", "target", "means"),
    [
        ("2spc", 0.69, [116, 179, 223, 262]),
        ("1spc", 0.62, [81, 192, 384, 301]),
        ("dir", 0.64, [97, 90, 161, 179]),
    ],
)
def test_rounds_to_target_have_their_means_and_scipys_intervals(
    accuracies, partition, target, means
):
    study = f"fedcor-fashion-mnist-{partition}"
    reached = accuracies[study] >= target
    rounds = reached.idxmax().where(reached.any(), 500)
    claims = pd.read_csv(FEDCOR / "tables" / "claims.csv")
    claims = claims[claims["Claim"].str.contains("faster") & claims["Setting"].str.contains(study)]
    ((ours, verdict),) = claims[["Ours", "Verdict"]].to_numpy()
    lows = []
    for rival in ("Pow-d", "AFL", "Rand"):
        low, high = stats.ttest_rel(rounds[rival], rounds["FedCor"]).confidence_interval()
        assert f"[{low:z.0f}, {high:z.0f}] fewer rounds than {rival}" in ours.replace("−", "-")
        lows.append(low)
    assert verdict.startswith("holds") == (min(lows) > 0)

    selectors = ["FedCor", "Pow-d", "AFL", "Rand"]
    table = pd.read_csv(FEDCOR / "tables" / "fedcor-rounds-to-target.csv", index_col="Study")
    assert [int(cell.split()[0]) for cell in table.loc[study, selectors]] == means
    assert rounds.groupby("label").mean()[selectors].tolist() == pytest.approx(means, abs=0.5)


def last_round(part, study=None):
    """Seeds × methods, in per cent, read with no code of ours."""
    rounds = pd.read_csv(part / "rounds.csv.gz")
    rounds = rounds[rounds["study"] == study] if study else rounds
    return 100 * rounds.groupby(["seed", "label"])["accuracy"].last().unstack()


@pytest.mark.parametrize(
    ("part", "means"),
    [
        (CBAFED, {"FedAvg lower bound": 76.9, "RSCFed": 78.2, "CBAFed": 81.3}),
        (CBAFED_CIFAR, {"FedAvg lower bound": 50.2, "Fed-Consist+": 43.6, "CBAFed": 58.4}),
        (CBAFED_RESNET, {"FedAvg lower bound": 74.1, "FedAvg+": 69.6, "CBAFed": 72.0}),
        (PUBLISHED / "6-cbafed-resnet18-warm-up", {"FedAvg+": 79.2}),
        (FEDCOR_CIFAR, {"FedCor": 43.5, "Pow-d": 23.0, "Rand": 31.9, "Central": 74.5}),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_the_accuracy_tables_have_the_means_of_the_last_round(part, means):
    assert dict(last_round(part)[list(means)].mean()) == pytest.approx(means, abs=0.05)
    tables = pd.concat(pd.read_csv(each, dtype=str) for each in part.glob("tables/*_accuracy.csv"))
    shown = set(zip(tables["Method"], tables["Last round (%)"].str.split().str[0], strict=True))
    assert {(method, str(mean)) for method, mean in means.items()} <= shown


@pytest.mark.parametrize(
    ("part", "method", "rival", "words"),
    [
        (CBAFED, "CBAFed", "RSCFed", "over RSCFed"),
        (CBAFED, "FedAvg+", "FedAvg lower bound", "over FedAvg, lower bound"),
        (
            CBAFED,
            "With tail classes",
            "With thresholds",
            "(With tail classes over With thresholds)",
        ),
        (CBAFED_CIFAR, "CBAFed", "FedAvg lower bound", "over FedAvg, lower bound"),
        (CBAFED_CIFAR, "CBAFed", "Fed-Consist+", "over Fed-Consist+"),
    ],
)
def test_the_reduced_claims_have_scipys_intervals(part, method, rival, words):
    last = last_round(part)
    low, high = stats.ttest_rel(last[method], last[rival]).confidence_interval()
    claims = pd.read_csv(part / "tables" / "claims.csv")
    ours = claims["Ours"].str.replace("−", "-")
    found = claims[ours.str.contains(f"[{low:.1f}, {high:.1f}] points {words}", regex=False)]
    assert found["Verdict"].tolist() == ["not run"]
