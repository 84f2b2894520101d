"""Labels new images with a trained run."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

from fedrepro.analysis.text import counted, for_spreadsheet
from fedrepro.data.image_files.containers import FolderContainer
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.pictures import read_picture
from fedrepro.data.image_files.rendering import PixelRendering
from fedrepro.data.prepared import Prepared
from fedrepro.errors import InputError
from fedrepro.files import written_whole
from fedrepro.jobs.classifier import Classifier
from fedrepro.store.cache import Artifact

COLUMNS = ["file", "label", "confidence"]
"""A table of predictions starts with these columns, and then has each class's probability."""


class Predictor:
    """A predictor reads images as a run's own were read, and labels them with the run's model."""

    def __init__(self, run: Artifact, classes: list[str]) -> None:
        self.classifier = Classifier(run, len(classes))
        self.classes = classes
        recorded_decoding = run.read_training_record().decoding
        decoding = dict(recorded_decoding or decoding_of_data(run))
        self.side = decoding.pop("side")
        self.rendering = PixelRendering(**decoding)

    def batches(self, images: Path) -> Iterator[pd.DataFrame]:
        """Yield the predictions for a folder's images, a few rows at a time."""
        folder = images.expanduser()
        names = image_names(folder)
        size = self.classifier.batch_size
        for start in range(0, len(names), size):
            yield self.rows(folder, names[start : start + size])

    def rows(self, folder: Path, names: list[str]) -> pd.DataFrame:
        """Return a row for each image. That of an unreadable one has only the file's name."""
        pixels = self.read_images(folder, names)
        if pixels:
            logits = self.classifier.logits(np.concatenate(list(pixels.values())))
        else:
            logits = np.empty((0, len(self.classes)), np.float32)
        probabilities = softmax(logits.astype(float), axis=1)
        headings = [class_heading(name) for name in self.classes]
        table = pd.DataFrame(probabilities, index=list(pixels), columns=headings)
        table.insert(0, "confidence", table.max(axis=1))
        table.insert(0, "label", np.array(self.classes)[logits.argmax(1)])
        return table.reindex(names).reset_index(names="file")

    def read_images(self, folder: Path, names: list[str]) -> dict[str, NDArray[Any]]:
        """Return the pixels of each image that can be read, and report the others."""
        pixels = {}
        for name in names:
            try:
                picture = read_picture((folder / name).read_bytes())
                self.rendering.check_new_picture(picture)
                pixels[name] = self.rendering.render(picture, self.side)
            except Exception as error:  # Pillow's decoders raise errors of every kind
                print(f"{folder / name} is not labelled: {error}.", file=sys.stderr)
        return pixels

    def write(self, images: Path, path: Path) -> None:
        """Write the predictions for a folder's images as a CSV file."""
        path = path.expanduser()
        if path.exists() and not holds_predictions(path):
            raise InputError(f"{path} holds no predictions, and was left as it is. Name another.")
        rows = 0
        labelled = 0
        with (
            written_whole(path) as scratch,
            scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            for batch in self.batches(images):
                table = safe_for_spreadsheets(batch)
                table.to_csv(file, header=rows == 0, index=False, float_format="%.6f")
                rows += len(batch)
                labelled += int(batch["label"].count())
            if not labelled:
                raise InputError(f"No image in {images} could be read.")
        summary = f"{path} labels {counted(labelled, 'image')}"
        if labelled < rows:
            summary += f", and has no label for {rows - labelled:,} more"
        print(f"{summary}.")


def class_heading(name: str) -> str:
    """Return the heading of a class's column, which differs from those of the first columns."""
    return f"{name} (class)" if name in COLUMNS else name


def safe_for_spreadsheets(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return a copy in which no name of a file or a class can be taken for a formula."""
    safe = predictions.copy()
    for column in ("file", "label"):
        safe[column] = safe[column].map(for_spreadsheet, na_action="ignore")
    return safe.rename(columns=for_spreadsheet)


def holds_predictions(path: Path) -> bool:
    """Return whether a path is a file of earlier predictions, or an empty one."""
    if not path.is_file():
        return False
    header = ",".join(COLUMNS).encode()
    with path.open("rb") as file:
        return file.read(len(header)) in (header, b"")


def image_names(folder: Path) -> list[str]:
    """Return the names of the images in and below a folder, and report what is passed over."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    findings = Findings(folder)
    names = FolderContainer(folder, findings).names
    for reason, count in findings.passed_over.items():
        print(f"Passed over {reason}: {count:,}", file=sys.stderr)
    for cases in findings.problems.values():
        for case in cases:
            print(f"A folder was not read: {case}", file=sys.stderr)
    if not names:
        raise InputError(f"There is no image in {folder}.")
    return names


def decoding_of_data(run: Artifact) -> dict[str, Any]:
    """Return how a run's data was read, where its record does not say."""
    data = run.prepared_data
    if not data.complete:
        raise InputError(f"{data.folder} is gone. `fedrepro fetch` prepares the run's data again.")
    prepared = Prepared.load(data.folder)
    job = data.frozen_job
    may_be_altered = not job or "rescaled" in job.traits or "transparent" in job.traits
    if may_be_altered and not prepared.rendering:
        raise InputError(
            f"{data.folder} does not say how its images were read. Delete it, and `fedrepro fetch` "
            "prepares it again. Nothing is trained again."
        )
    return prepared.decoding
