"""Lists each change that a release made to results, with the jobs that it concerns.

A correction's name is what `plan` prints, and is part of those jobs' keys. So it is never reworded
or removed. Its condition reads only what the planner put in the job's draft: not the code, the
inputs or the key.
"""

from collections.abc import Callable

from fedrepro.jobs.job import Job

PLAIN_FEDAVG = (
    "fedrepro.engine.parts:Method",
    "fedrepro.engine.central:Central",
    "fedrepro.semisupervised.bounds:UpperBound",
)
"""These methods have no round of their own. They are named as in ids.json."""


def took_the_general_path(job: Job) -> bool:
    """Return whether the job trains the MLP in a way that its fast path could not."""
    training = job.settings.get("training", {})
    if training.get("model") != "mlp":
        return False
    has_extras = any(training[name] for name in ("momentum", "clip_norm", "crop_margin", "flip"))
    is_stackable = training["fast_paths"] and training["precision"] == "float32" and not has_extras
    return not (is_stackable and job.settings["method"]["class"] in PLAIN_FEDAVG)


def overshot_its_epochs(job: Job) -> bool:
    """Return whether the job is a federated warm-up whose epochs do not fill its last round."""
    if job.kind != "warmup" or job.labelled_clients == 1:
        return False
    training = job.settings["training"]
    return bool(training["warmup_epochs"] % training["warmup_round_epochs"])


def had_an_extra_test(job: Job) -> bool:
    """Return whether the job goes on from a GP warm-up that ends between two of its tests."""
    if not job.shared_rounds or job.shared_rounds >= job.rounds:
        return False
    return bool(job.shared_rounds % job.settings["training"]["evaluate_every"])


def misused_pretrained_weights(job: Job) -> bool:
    """Return whether the job takes a user's pretrained weights, or the weights' mean or std."""
    training = job.settings.get("training", {})
    if not training.get("pretrained"):
        return False
    return bool(job.weights_file) or None in (training["mean"], training["std"])


def having(trait: str) -> Callable[[Job], bool]:
    """Return the condition that the planner found this trait in a job's data, model or code."""
    return lambda job: trait in job.traits


CORRECTIONS: dict[str, Callable[[Job], bool]] = {
    "the MLP draws the same dropout masks on every path": took_the_general_path,
    "the warm-up trains exactly `warmup_epochs`": overshot_its_epochs,
    "FedCor is tested in the same rounds as the others": had_an_extra_test,
    "pretrained weights are loaded whole, and get their own mean and std": (
        misused_pretrained_weights
    ),
    "this model keeps the plain memory layout": having("plain layout"),
    "`labelled_clients` holds where sites lack labels": having("hidden site labels"),
    "CBAFed counts the classes of clients that sit a round out": having("absent counts"),
    "16-bit images are scaled by the data set's range": having("rescaled"),
    "transparent images lie on a plain background": having("transparent"),
    "subfolders and copies of a picture stay on one side of a split": having("regrouped"),
    "only a method's own calls leave a trace": having("default turns"),
    "`server.importance` follows `averaging`": having("equal importance"),
    "each turn gets a new model, and each step its own gradients": having("plain torch"),
    "a model cannot change the images": having("edits its input"),
    "a model remembers nothing but its weights": having("remembers"),
    "a constant mask is no divergence": having("masks"),
    "what libraries and other programs read is seen or declared": having("unseen reads"),
    "stray pixels do not set the range of 16-bit images": having("stray pixels"),
    "16-bit colour is scaled as grey is": having("deep colour"),
    "each client is scored with its `personal` model": having("personal models"),
}
