"""Rebuilds a stored run's model, so that it can classify new images."""

from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import nn

from fedrepro.data.prepared import Pixels
from fedrepro.engine.images import CHUNK_PIXELS, resized, scale_and_shift
from fedrepro.engine.logits import logits_in
from fedrepro.errors import InputError
from fedrepro.jobs.job import Job
from fedrepro.jobs.recipe import builder_of
from fedrepro.jobs.recorder import Recorder
from fedrepro.plugins import loading
from fedrepro.plugins.built_in_models import MODELS, TIMM
from fedrepro.plugins.fingerprint import OWN_PREFIX, Fingerprinter, is_shipped, portable_name
from fedrepro.plugins.installed import INSTALLED_PREFIX
from fedrepro.plugins.loading import Reference
from fedrepro.store.cache import CACHE, Artifact


class Classifier:
    """A classifier is a stored run's model, with the preprocessing that it was tested with."""

    def __init__(self, run: Artifact, classes: int) -> None:
        record = run.read_training_record()
        self.classes = classes
        self.channels, self.side, _ = record.input.shape
        self.scale, self.shift = scale_and_shift(record.input.mean, record.input.std)
        self.is_bfloat16 = record.provenance.precision == "bfloat16"
        self.batch_size = max(CHUNK_PIXELS // self.side**2, 1)
        self.model = rebuilt_model(run, (self.channels, self.side, self.side), classes).eval()
        self.model.load_state_dict(safetensors.torch.load_file(run.weights))

    @torch.no_grad()
    def logits(self, pixels: Pixels) -> NDArray[np.float32]:
        """Return the model's logits, as images × classes."""
        logits = []
        for batch in torch.from_numpy(pixels).split(self.batch_size):
            images = resized(batch, self.side).expand(-1, self.channels, -1, -1).float()
            with torch.autocast("cpu", torch.bfloat16, enabled=self.is_bfloat16):
                output = self.model((images * self.scale + self.shift).contiguous())
            logits.append(logits_in(output, self.classes).float())
        return torch.cat(logits).numpy()


@loading.restoring_displaced_modules()
def rebuilt_model(run: Artifact, shape: tuple[int, int, int], classes: int) -> nn.Module:
    """Build a stored run's architecture, or raise if anything that it is made from has changed."""
    job = Job.read(run)
    record = run.read_training_record()
    project = project_folder(run)
    reference = present_model_reference(job, run, project)

    loading.forget()
    check_source_files(job, reference)
    fingerprint = Fingerprinter()([reference.source])
    check_installed_packages(job, fingerprint)

    model_job = replace(job, modules=[], references={"model": reference}, files=fingerprint)
    with chdir(project):
        recorder = Recorder(model_job)
        with recorder.recording():
            build = builder_of(reference, job.settings["training"]["model"])
            model = build(shape, classes)
    were_reads_recorded = record.place is not None
    if were_reads_recorded:
        for name in recorder.log.opened:
            if record.reads.get(name) != recorder.log.digests[name]:
                raise changed_since_run(name)
    return model


def project_folder(run: Artifact) -> Path:
    """Return the folder that has the run in its `results/cache/`."""
    cache = next(folder for folder in run.folder.parents if folder.name == CACHE.name)
    return cache.parents[1]


def present_model_reference(job: Job, run: Artifact, project: Path) -> Reference:
    """Return where the model's code is now, as our modules and the project may both have moved."""
    reference = job.references["model"]
    if not reference.folder:
        return Reference(MODELS.get(job.settings["training"]["model"], TIMM))
    frozen_job = run.frozen_job
    if frozen_job and frozen_job.place:
        model_file = (project / frozen_job.place[0]).resolve()
        return Reference(reference.target, str(model_file.parent))
    return reference


def check_source_files(job: Job, reference: Reference) -> None:
    """Raise if own code that the model uses has changed. An upgrade of our files is no change."""
    for path, digest in Fingerprinter().files([reference.source]).items():
        name = portable_name(path)
        was_own = job.code.get(name, "").startswith(OWN_PREFIX)
        is_own = not is_shipped(name, digest)
        # Files that share a name have their digests joined in one entry.
        has_changed = name in job.files and digest not in job.files[name]
        if (was_own or is_own) and has_changed:
            raise changed_since_run(path)


def check_installed_packages(job: Job, fingerprint: dict[str, str]) -> None:
    """Raise if a lab's own package that the model uses has changed."""
    for name in fingerprint.keys() & job.files.keys():
        if name.startswith(INSTALLED_PREFIX) and fingerprint[name] != job.files[name]:
            raise changed_since_run(name)


def changed_since_run(name: str | Path) -> InputError:
    return InputError(f"{name} has changed since this run. Restore it, or train again.")
