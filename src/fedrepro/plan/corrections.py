"""Each change that a release made to results: what `plan` calls it, and which jobs it concerns.

A name is part of those jobs' keys. So it is never reworded or removed, and its condition reads
only what the planner put in the job.
"""

from collections.abc import Callable

from fedrepro.jobs.job import Job

PLAIN_FEDAVG = (  # as ids.json names them
    "fedrepro.engine.parts:Method",
    "fedrepro.engine.central:Central",
    "fedrepro.semisupervised.bounds:UpperBound",
)


def took_the_general_path(job: Job) -> bool:
    training = job.settings.get("training", {})
    if training.get("model") != "mlp":
        return False
    extras = any(training[name] for name in ("momentum", "clip_norm", "crop_margin", "flip"))
    stacks = training["fast_paths"] and training["precision"] == "float32" and not extras
    return not (stacks and job.settings["method"]["class"] in PLAIN_FEDAVG)


def overshot_its_epochs(job: Job) -> bool:
    if job.kind != "warmup" or job.labelled_clients == 1:
        return False
    training = job.settings["training"]
    return bool(training["warmup_epochs"] % training["warmup_round_epochs"])


def had_an_extra_test(job: Job) -> bool:
    shared = job.shared_rounds
    return bool(
        shared and shared < job.rounds and shared % job.settings["training"]["evaluate_every"]
    )


def misused_pretrained_weights(job: Job) -> bool:
    training = job.settings.get("training", {})
    if not training.get("pretrained"):
        return False
    return bool(job.weights_file) or None in (training["mean"], training["std"])


def having(trait: str) -> Callable[[Job], bool]:
    """For what the planner learnt from the data or the model."""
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
