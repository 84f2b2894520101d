"""Give a cached run the test logits that it lacks, and its data the contact sheet."""

import sys
from pathlib import Path

from fedrepro.data.prepared import Prepared
from fedrepro.errors import InputError
from fedrepro.files import write_arrays
from fedrepro.store.cache import REUSED, Artifact, cache_beside, run_artifact
from fedrepro.store.integrity import is_whole
from fedrepro.store.manifest import Manifest


def backfill_logits(folder: Path) -> None:
    """Add what is lacking for each cached run of a results folder.

    This imports torch and matplotlib only if there is something to do.
    """
    cache = cache_beside(folder).absolute()
    for key in Manifest.read(folder).keys:
        for root in (cache, cache / REUSED):
            run = run_artifact(root, key)
            if not is_whole(run.logits) and run.complete and run.prepared_data.complete:
                backfill_run(run)


def backfill_run(run: Artifact) -> None:
    data = run.prepared_data
    try:
        is_from_image_files = "sides" in data.read_record().settings
        if is_from_image_files and not data.contact_sheet.exists():
            from fedrepro.data.contact_sheet import draw_contact_sheet

            draw_contact_sheet(Prepared.load(data.folder), data.contact_sheet)
        if is_whole(run.weights) and not run.read_training_record().diverged_round:
            write_logits(run, Prepared.load(data.folder))
    except (InputError, OSError) as error:
        print(f"{run.folder} gets no results by class: {error}", file=sys.stderr)


def write_logits(run: Artifact, data: Prepared) -> None:
    from fedrepro.jobs.classifier import Classifier

    print(f"{run.title}: testing its stored model, by class", flush=True)
    logits = Classifier(run, len(data.classes)).logits(data.test_images)
    write_arrays(run.logits, {"logits": logits, "labels": data.test_labels})
