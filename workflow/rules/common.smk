# Where the rules' files lie. NAME is the configuration's name.

from fedrepro.runner.markers import MARKERS, marker_in

RESULTS = driver.results_folder  # results/NAME
STAGES = driver.markers_folder  # .snakemake/fedrepro/NAME

# Here NAME is a wildcard, so a queued job is still found once its configuration has been renamed.
JOBS = MARKERS / "{name}"


def marker(stem, folder=JOBS):
    """Return the empty file that stands for what a job has stored."""
    return str(marker_in(folder, stem))


def log_file(stem, folder=JOBS):
    """Return a job's log, which lies beside its marker."""
    return str(folder / f"{stem}.log")


def logged(command):
    """Have a command write to its rule's log as well as to the terminal, which may be gone."""
    return command + " 2>&1 | (trap '' PIPE; tee {log} || true)"
