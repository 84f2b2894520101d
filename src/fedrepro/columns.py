"""Lists the columns of rounds.csv and runs.csv, in their order and with their pandas types."""

Dtypes = dict[str, str]

IDENTITY: Dtypes = {"study": "str", "method": "str", "label": "str", "seed": "int64"}
"""The identity columns open both tables, and say which run a row belongs to."""

SCORES = ["accuracy", "balanced_accuracy", "auc"]
"""A model is scored in these ways on the test set, and on the validation split if it exists."""
VALIDATION_SCORES = [f"validation_{name}" for name in SCORES]
TESTED = [*SCORES, "loss", *VALIDATION_SCORES]
"""These columns are filled only for a round in which the model was tested."""

RECORDED: Dtypes = {
    "phase": "str",
    "round": "int64",
    "accuracy": "float64",
    "balanced_accuracy": "float64",
    "auc": "float64",
    "loss": "float64",
    "validation_accuracy": "float64",
    "client_trainings": "Int64",
    "loss_reports": "Int64",
    "pseudo_share": "float64",
    "pseudo_precision": "float64",
    "tail_images": "Int64",
}
"""Every run records these columns in each round. Some runs record others too."""

STEP_COUNTS = ["local_steps", "server_steps"]
"""Only a run with few labels counts its steps, and not in rounds that an older version trained."""
TRAIN_LOSS = "train_loss"
OUR_COLUMNS = {
    *RECORDED,
    *TESTED,
    *STEP_COUNTS,
    TRAIN_LOSS,
    "labelled_selected",
    "extra_models_sent",
}
"""A built-in method may record only these columns. Any other column is a plug-in's."""

ROUNDS: Dtypes = {**IDENTITY, **RECORDED, "key": "str"}

FINAL = {name: f"final_{name}" for name, dtype in RECORDED.items() if dtype == "float64"}
"""The last value of each fraction or loss in rounds.csv has a column of its own in runs.csv."""

PROVENANCE: Dtypes = {
    "version": "str",
    "commit": "str",
    "code": "str",
    "data_checksum": "str",
    "libraries": "str",
    "hardware": "str",
    "device": "str",
    "precision": "str",
    "threads": "Int64",
}

RUNS: Dtypes = {
    **IDENTITY,
    "key": "str",
    "status": "str",
    "round": "Int64",
    "diverged_round": "Int64",
    **dict.fromkeys(FINAL.values(), "float64"),
    "last_tenth_accuracy": "float64",
    "best_accuracy": "float64",
    "best_round": "Int64",
    "start_accuracy": "float64",
    "mean_accuracy": "float64",
    "mean_accuracy_first_100": "float64",
    "mean_fall": "float64",
    "models_sent_per_round": "float64",
    "target": "float64",
    "reached_target": "boolean",
    "rounds_to_target": "Int64",
    "client_trainings_to_target": "Int64",
    "loss_reports_to_target": "Int64",
    "seconds": "float64",
    "log": "str",
    **PROVENANCE,
    "source": "str",
    "selector": "str",
    "optimiser": "str",
    "last_tenth_balanced_accuracy": "float64",
    "last_tenth_auc": "float64",
    "reached_target_steadily": "boolean",
    "steady_rounds_to_target": "Int64",
    "steps_per_round": "float64",
    "client_accuracy": "float64",
}
