"""What results/published/ says follows from the data beside it."""

import io
import json
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import chdir
from functools import cache
from unittest.mock import patch

import pandas as pd
import pytest
from in_process import command
from project import ROOT
from scipy import stats

from fedrepro import load_results
from fedrepro.analysis.exhibits import figures_of
from fedrepro.analysis.statistics import t_interval
from fedrepro.config.presets import preset
from fedrepro.config.studies import load_config
from fedrepro.plan.planner import make_plan
from fedrepro.store.folder import ResultsFolder
from fedrepro.store.manifest import Manifest

PUBLISHED = ROOT / "results" / "published"
FOLDERS = sorted(PUBLISHED.glob("[!.]*/"))
FEDCOR = "does-fedcor-hold-on-fashion-mnist"
CBAFED = "does-cbafed-hold-with-a-small-model"
with_the_joint_report = pytest.mark.xdist_group("joint")  # so that it is built only once
with_git = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a clone")


@cache
def rounds_of(folder, study):
    """A study's rounds, read with no code of ours."""
    studies = json.loads((PUBLISHED / folder / "manifest.json").read_bytes())["studies"]
    [runs] = [each["runs"] for each in studies if each["name"] == study]
    frames = []
    for run in runs:
        with zipfile.ZipFile(PUBLISHED / folder / "runs" / f"{run['key']}.zip") as sealed:
            rounds = pd.read_csv(io.BytesIO(sealed.read("rounds.csv")))
        frames.append(rounds.assign(method=run["method"], label=run["label"], seed=run["seed"]))
    return pd.concat(frames)


def accuracies(partition):
    """Rounds × (label, seed)."""
    rounds = rounds_of(FEDCOR, f"fedcor-fashion-mnist-{partition}")
    return rounds.pivot(index="round", columns=["label", "seed"], values="accuracy")


def last_round(folder, study):
    """Seeds × labels, in per cent."""
    return 100 * rounds_of(folder, study).groupby(["seed", "label"])["accuracy"].last().unstack()


def results_page():
    """Its text with plain minus signs, and without the verdicts beside some numbers."""
    page = (ROOT / "docs/results.md").read_text("utf-8").replace("−", "-")
    return re.sub(r", \*\*(better|worse)\*\*", "", page)


def with_interval(gains, digits=1):
    """The mean gain and SciPy's interval, as the manual and the report write them."""
    low, high = stats.ttest_1samp(gains, 0).confidence_interval()
    return f"{gains.mean():z.{digits}f} [{low:z.{digits}f}, {high:z.{digits}f}]"


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: path.name)
def test_a_folder_is_whole_and_is_its_configuration_run_from_committed_code(
    folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    manifest, config = Manifest.read(folder), f"config/published/{folder.name}.yaml"
    assert manifest.command == f"fedrepro run {config}"
    planned = make_plan(load_config(ROOT / config)).manifest
    assert manifest.studies == planned.studies, f"Publish it again, from {config}."
    held = ResultsFolder(folder)
    assert {*held.ended_keys, *held.unfinished_keys} <= set(manifest.keys)
    assert all(map(held.unfinished, held.unfinished_keys))
    for key in held.ended_keys:
        provenance = held.ended(key).record.provenance
        assert re.fullmatch(r"[0-9a-f]{7,}|40cc510\+replay", provenance.commit)
        assert provenance.hardware


def test_each_question_is_listed_once_and_joins_the_report_when_all_of_it_has_run():
    joint = load_config(ROOT / "config/all-published.yaml").settings
    listed = [path.stem for path in [*joint.studies_of, *joint.overview_of] if path.stem != "paper"]
    assert sorted(listed) == sorted(path.stem for path in ROOT.glob("config/published/*"))
    whole = [f for f in FOLDERS if set(Manifest.read(f).keys) == set(ResultsFolder(f).ended_keys)]
    assert sorted(path.stem for path in joint.studies_of) == [folder.name for folder in whole]


def test_no_training_is_published_twice_but_as_a_copy_that_names_its_folder():
    held = [ResultsFolder(folder) for folder in FOLDERS]
    records = [folder.ended(key).record for folder in held for key in folder.ended_keys]
    copies = [record for record in records if record.source.startswith("results/published/")]
    assert len({(record.key, record.seconds) for record in records}) == len(records) - len(copies)
    for copy in copies:
        assert ResultsFolder(ROOT / copy.source).ended(copy.key).record.seconds == copy.seconds


@pytest.mark.parametrize(
    ("folder", "device"), [("does-cbafed-hold-at-ten-seeds", "cuda"), (CBAFED, "cpu")]
)
def test_a_run_that_ends_with_its_warm_up_is_listed_with_the_device_of_that(folder, device):
    runs = load_results(PUBLISHED / folder).runs.query("status == 'finished'")
    assert set(runs["device"]) == {device}


@with_git
def test_only_sealed_runs_and_their_lists_are_committed_and_they_are_small():
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=PUBLISHED, text=True).split()
    kept = r"[a-z0-9-]+/(manifest\.json|inventory\.txt|(runs|unfinished)/[0-9a-f]{16}\.zip)"
    assert [name for name in names if not re.fullmatch(kept, name)] == []
    assert 0 < sum((PUBLISHED / name).stat().st_size for name in names) < 40e6


@with_git
def test_a_clone_with_windows_line_endings_runs_and_has_the_same_runs(tmp_path):
    checkout = ["git", "-c", "core.autocrlf=true", "checkout-index", f"--prefix={tmp_path}/"]
    folder = "results/published/do-we-match-niid-bench"
    wanted = ["reproduce", "tools", "tests/run", ".ci", "pyproject.toml", "src", "config", folder]
    files = subprocess.check_output(["git", "ls-files", *wanted], cwd=ROOT)
    subprocess.run([*checkout, "--stdin"], input=files, cwd=ROOT, check=True)
    environment = {"PYTHON": sys.executable, "PATH": str(shutil.which("sh")).removesuffix("/sh")}
    usage = subprocess.check_output([tmp_path / "reproduce", "--help"], env=environment)
    assert usage.startswith(b"usage: fedrepro run")
    assert not any(b"\r" in (tmp_path / name).read_bytes() for name in ("tests/run", ".ci/run"))
    assert len(load_results(tmp_path / folder).ended) == 9


JOINT_REPORT = ["report", "all-published", "--reuse", PUBLISHED]


def one_of_each_kind(manifest):
    """Drawing is most of the report's time, and most of its figures differ only in their study."""
    by_kind = {exhibit.maker: exhibit for exhibit in reversed(figures_of(manifest).values())}
    return {exhibit.name: exhibit for exhibit in by_kind.values()}


@pytest.fixture(scope="module")
def joint(tmp_path_factory):
    """The one report, made where there is no data set and no cache."""
    work = tmp_path_factory.mktemp("joint")
    with chdir(work), patch("fedrepro.analysis.figures.writing.figures_of", one_of_each_kind):
        command(*JOINT_REPORT)
    assert not (work / "results/cache").exists()
    return work / "results/all-published"


def has_scores(folder, study):
    """The earliest runs kept no scores by class, so they have no confusion matrix."""
    held = ResultsFolder(folder)
    return any(held.ended(run.key).scores for run in study.runs)


@pytest.mark.slow
def test_every_figure_of_the_joint_report_can_be_drawn(tmp_path):
    subprocess.run([sys.executable, "-m", "fedrepro", *JOINT_REPORT], cwd=tmp_path, check=True)
    folder = tmp_path / "results/all-published"
    drawn = {path.stem for path in folder.glob("figures/*.pdf")}
    manifest = Manifest.read(folder)
    unscored = [study.name for study in manifest.studies if not has_scores(folder, study)]
    assert drawn == figures_of(manifest).keys() - {f"{name}_confusion" for name in unscored}


@with_the_joint_report
def test_the_joint_report_has_every_published_run(joint):
    runs = pd.read_csv(joint / "runs.csv", dtype=str)
    assert set(runs["status"]) == {"finished"}
    listed = load_config(ROOT / "config/all-published.yaml").settings.studies_of
    sealed = {each.stem for path in listed for each in (PUBLISHED / path.stem).glob("runs/*.zip")}
    assert set(runs["key"]) == sealed
    for source, key in runs[["source", "key"]].values:
        assert (PUBLISHED / source.rpartition("/")[2] / "runs" / f"{key}.zip").exists()
    page = (joint / "report.html").read_text("utf-8")
    assert f"published/{FEDCOR}, at commit 5df8fb0" in page


@with_the_joint_report
def test_the_results_page_and_the_readme_are_not_stale(joint, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools/results_page")
    from write import pages

    for path, text in pages(joint).items():
        assert path.read_text("utf-8") == text, f"{path.name} is stale. Run tools/results."


def test_the_results_page_is_not_written_once_its_words_are_untrue(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools/results_page")
    from wording import clear, unclear

    ahead = t_interval([1, 2, 1, 2])
    level = t_interval([-1, 2, -1, 2])
    assert clear(ahead) == "1.5 [0.6, 2.4]"
    assert unclear(level) == "0.5 [−2.3, 3.3]"
    for write, gain in ((clear, level), (unclear, ahead)):
        with pytest.raises(ValueError, match="no longer"):
            write(gain)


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
@pytest.mark.parametrize(("claim", "label"), [("CBAFed beats", "CBAFed"), ("FedAvg+ b", "FedAvg+")])
def test_the_runs_of_full_length_are_judged_as_the_papers_settings_in_bfloat16(joint, claim, label):
    last = last_round("does-cbafed-hold-at-full-length", "cbafed-fashion-mnist-bfloat16")
    gains = last[label] - last["FedAvg lower bound"]
    rows = (joint / "tables/claims.csv").read_text("utf-8").replace("−", "-").splitlines()
    [row] = [row for row in rows if row.startswith(claim) and "in bfloat16 (" in row]
    assert f"{with_interval(gains)} points" in row
    assert "inconclusive; size: inconclusive" in row
    assert "Not the paper's settings" not in row


@with_the_joint_report
def test_pow_d_is_not_bold_on_dir_where_only_its_first_touch_is_early(joint):
    steady = (accuracies("dir").rolling(10).mean() >= 0.64).any()
    table = pd.read_csv(joint / "tables/fedcor-fashion-mnist-dir_target.csv", index_col=0)
    for label, count in steady.groupby("label").sum().items():
        assert table.loc[label, "Reached steadily"] == f"{count} of 20"
    board = (joint / "tables/leaderboard-selectors.md").read_text("utf-8")
    assert re.findall(r"^\| (\S+).*\*\*", board, re.M) == ["FedCor"]


@pytest.mark.parametrize("optimiser", ["FedProx", "SCAFFOLD", "FedAvgM"])
def test_the_results_page_gives_fedcors_gain_with_an_optimiser_by_all_three_measures(optimiser):
    rounds = rounds_of("does-fedcor-combine", f"with-{optimiser.lower()}")
    curves = 100 * rounds.pivot(index="round", columns=["method", "seed"], values="accuracy")
    reached = curves >= 69
    measures = [
        (-reached.idxmax().where(reached.any(), 500), 0),
        (curves.loc[1:100].mean(), 1),
        (curves.loc[500], 1),
    ]
    cells = [optimiser]
    for values, digits in measures:
        cells.append(with_interval(values["fedcor"] - values["random"], digits))
    assert " | ".join(cells) in results_page()


def test_the_results_page_gives_the_gains_with_two_labelled_clients():
    last = last_round("does-cbafed-depend-on-its-settings", "cbafed-cifar10-two-labelled")
    bound = "FedAvg lower bound"
    for method, rival in (("CBAFed", bound), ("CBAFed", "RSCFed"), (bound, "FedAvg+")):
        assert with_interval(last[method] - last[rival]) in results_page()
    columns = [bound, "FedAvg+", "FedIRM", "Fed-Consist", "Fed-Consist+", "RSCFed", "CBAFed"]
    assert " | ".join(f"{last[label].mean():.1f}" for label in columns) in results_page()


def test_the_results_page_gives_each_gain_over_the_labels_alone():
    scenarios = ["labelled-clients", "every-client", "server"]
    tables = [last_round("does-anything-beat-the-labels-alone", each) for each in scenarios]
    for label in tables[0].columns.drop("FedAvg lower bound"):
        cells = [with_interval(last[label] - last["FedAvg lower bound"]) for last in tables]
        assert " | ".join([label, *cells]) in results_page()


@with_the_joint_report
@pytest.mark.parametrize("partition", ["2spc", "1spc", "dir"])
def test_the_presets_hold_the_values_that_tuning_chose(joint, plan, partition):
    path = joint / "tables" / f"tuning-{partition}_tuning.csv"
    chosen = pd.read_csv(path).query("Chosen == 'yes'")["Method"]
    study = {"extends": f"fedcor/fashion-mnist-{partition}", "methods": ["hics", "divfl"]}
    hics, divfl = (job.settings["selector"] for job in plan(study | {"seeds": [1]}).targets)
    assert chosen.tolist() == [
        f"Tuning HiCS-FL, temperature={hics['temperature']}",
        f"Tuning DivFL, stochastic={divfl['stochastic']}",
    ]


@pytest.mark.parametrize("scenario", ["labelled-clients", "every-client", "server"])
def test_a_presets_warm_up_ends_where_its_validation_accuracy_levels_off(scenario):
    rounds = rounds_of("how-long-to-warm-up", f"plateau-{scenario}").query("round > 0")
    means = rounds.groupby(-(-rounds["round"] // 50) * 50)["validation_accuracy"].mean()
    plateau = means.index[means >= means.max() - 0.005][0]
    assert preset(f"few-labels/{scenario}")[0]["warmup_epochs"] == plateau


@with_the_joint_report
@pytest.mark.parametrize(
    ("partition", "target", "means"),
    [
        ("2spc", 0.69, [116, 179, 223, 262]),
        ("1spc", 0.62, [81, 192, 384, 301]),
        ("dir", 0.64, [97, 90, 161, 179]),
    ],
)
def test_rounds_to_target_have_their_means_and_scipys_intervals(joint, partition, target, means):
    study = f"fedcor-fashion-mnist-{partition}"
    reached = accuracies(partition) >= target
    rounds = reached.idxmax().where(reached.any(), 500)
    claims = pd.read_csv(joint / "tables" / "claims.csv")
    claims = claims[claims["Claim"].str.contains("faster") & claims["Setting"].str.contains(study)]
    ((ours, verdict),) = claims[["Ours", "Verdict"]].to_numpy()
    lows = []
    for rival in ("Pow-d", "AFL", "Rand"):
        low, high = stats.ttest_rel(rounds[rival], rounds["FedCor"]).confidence_interval()
        assert f"[{low:z.0f}, {high:z.0f}] fewer rounds than {rival}" in ours.replace("−", "-")
        lows.append(low)
    assert verdict.startswith("holds") == (min(lows) > 0)

    selectors = ["FedCor", "Pow-d", "AFL", "Rand"]
    table = pd.read_csv(joint / "tables" / "fedcor-rounds-to-target.csv", index_col="Study")
    assert [int(cell.split()[0]) for cell in table.loc[study, selectors]] == means
    assert rounds.groupby("label").mean()[selectors].tolist() == pytest.approx(means, abs=0.5)


@with_the_joint_report
@pytest.mark.parametrize(
    ("folder", "study", "means"),
    [
        (CBAFED, "cbafed-fashion-mnist", {"FedAvg lower bound": 76.9, "CBAFed": 81.3}),
        (CBAFED, "cbafed-cifar10", {"Fed-Consist+": 43.6, "CBAFed": 58.4}),
        ("does-cbafed-hold-with-resnet18", "cbafed-fashion-mnist-resnet18-short", {"CBAFed": 72.0}),
        ("does-cbafed-hold-with-resnet18", "cbafed-fashion-mnist-warm-up", {"FedAvg+": 79.2}),
        ("does-fedcor-hold-on-cifar10", "fedcor-cifar10-2spc", {"FedCor": 43.5, "Pow-d": 23.0}),
        ("does-fedcor-hold-on-cifar10", "fedcor-cifar10-central", {"Central": 74.5}),
    ],
)
def test_the_accuracy_tables_have_the_means_of_the_last_round(joint, folder, study, means):
    last = last_round(folder, study)
    first_three_seeds = last.loc[:3, list(means)]
    assert dict(first_three_seeds.mean()) == pytest.approx(means, abs=0.05)
    table = pd.read_csv(joint / "tables" / f"{study}_accuracy.csv", dtype=str, index_col="Method")
    shown = table["Last round (%)"].str.split().str[0].astype(float)
    assert dict(shown) == pytest.approx(dict(last.mean()), abs=0.0501)


@with_the_joint_report
@pytest.mark.parametrize(
    ("study", "method", "rival", "words"),
    [
        ("fashion-mnist", "CBAFed", "RSCFed", "over RSCFed"),
        ("fashion-mnist", "FedAvg+", "FedAvg lower bound", "over FedAvg, lower bound"),
        ("fashion-mnist-ablation", "With tail classes", "With thresholds", "(With tail classes"),
        ("cifar10", "CBAFed", "FedAvg lower bound", "over FedAvg, lower bound"),
        ("cifar10", "CBAFed", "Fed-Consist+", "over Fed-Consist+"),
    ],
)
def test_the_reduced_claims_have_scipys_intervals(joint, study, method, rival, words):
    last = last_round(CBAFED, f"cbafed-{study}")
    assert len(last) == 8
    low, high = stats.ttest_rel(last[method], last[rival]).confidence_interval()
    claims = pd.read_csv(joint / "tables" / "claims.csv")
    ours = claims["Ours"].str.replace("−", "-")
    found = claims[ours.str.contains(f"[{low:.1f}, {high:.1f}] points {words}", regex=False)]
    has_run_at_full_length = study == "fashion-mnist"
    assert found["Verdict"].tolist() == ["inconclusive" if has_run_at_full_length else "not run"]
