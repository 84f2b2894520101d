"""Label new images with a trained run."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from fedrepro.analysis.text import counted, for_spreadsheet
from fedrepro.data.image_files.containers import Folder
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.pictures import read_picture
from fedrepro.data.image_files.rendering import Rendering
from fedrepro.data.prepared import Prepared
from fedrepro.errors import InputError
from fedrepro.files import written_whole
from fedrepro.jobs.classifier import Classifier
from fedrepro.store.cache import Artifact

COLUMNS = ["file", "label", "confidence"]


class Predictor:
    def __init__(self, run: Artifact, classes: list[str]) -> None:
        self.classifier, self.classes = Classifier(run, len(classes)), classes
        decoding = dict(run.read_training_record().decoding or decoding_of_data(run))
        self.side, self.rendering = decoding.pop("side"), Rendering(**decoding)

    def batches(self, images: Path) -> Iterator[pd.DataFrame]:
        names, size = image_names(images := images.expanduser()), self.classifier.batch_size
        for start in range(0, len(names), size):
            yield self.rows(images, names[start : start + size])

    def rows(self, folder: Path, names: list[str]) -> pd.DataFrame:
        """An unreadable image has its name, and nothing else."""
        pixels = {}
        for name in names:
            try:
                picture = read_picture((folder / name).read_bytes())
                self.rendering.check_new(picture)
                pixels[name] = self.rendering.render(picture, self.side)
            except Exception as error:  # Pillow's decoders raise errors of every kind
                print(f"{folder / name} is not labelled: {error}.", file=sys.stderr)
        logits = np.empty((0, len(self.classes)), np.float32)
        if pixels:
            logits = self.classifier.logits(np.concatenate(list(pixels.values())))
        headings = [f"{name} (class)" if name in COLUMNS else name for name in self.classes]
        frame = pd.DataFrame(softmax(logits.astype(float), axis=1), list(pixels), headings)
        frame.insert(0, "confidence", frame.max(axis=1))
        frame.insert(0, "label", np.array(self.classes)[logits.argmax(1)])
        return frame.reindex(names).reset_index(names="file")

    def write(self, images: Path, path: Path) -> None:
        if (path := path.expanduser()).exists() and not (path.is_file() and is_predictions(path)):
            raise InputError(f"{path} holds no predictions, and was left as it is. Name another.")
        tally = Counter[bool]()
        with (
            written_whole(path) as scratch,
            scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            for batch in self.batches(images):
                text = {c: batch[c].map(for_spreadsheet, na_action="ignore") for c in COLUMNS[:2]}
                safe = batch.assign(**text).rename(columns=for_spreadsheet)
                safe.to_csv(file, header=not tally, index=False, float_format="%.6f")
                tally.update(batch["label"].notna())
            if not tally[True]:
                raise InputError(f"No image in {images} could be read.")
        unread = f", and has no label for {tally[False]:,} more" if tally[False] else ""
        print(f"{path} labels {counted(tally[True], 'image')}{unread}.")


def is_predictions(path: Path) -> bool:
    start = ",".join(COLUMNS).encode()
    with path.open("rb") as file:
        return file.read(len(start)) in (start, b"")


def image_names(folder: Path) -> list[str]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    names = Folder(folder, findings := Findings(folder)).names
    for reason, count in findings.passed_over.items():
        print(f"Passed over {reason}: {count:,}", file=sys.stderr)
    for case in (case for cases in findings.problems.values() for case in cases):
        print(f"A folder was not read: {case}", file=sys.stderr)
    if not names:
        raise InputError(f"There is no image in {folder}.")
    return names


def decoding_of_data(run: Artifact) -> dict[str, Any]:
    """Return how a run's data was read, where its record does not say."""
    if not (data := run.prepared_data).complete:
        raise InputError(f"{data.folder} is gone. `fedrepro fetch` prepares the run's data again.")
    prepared, job = Prepared.load(data.folder), data.frozen_job
    if not prepared.rendering and (not job or {"rescaled", "transparent"} & set(job.traits)):
        raise InputError(
            f"{data.folder} does not say how its images were read. Delete it, and `fedrepro fetch` "
            "prepares it again. Nothing is trained again."
        )
    return prepared.decoding
