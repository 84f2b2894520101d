"""A stored run's model, with the preprocessing that it was tested with."""

from collections.abc import Iterable
from contextlib import chdir
from dataclasses import replace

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
from fedrepro.plugins.fingerprint import OWN, Fingerprinter, name_of, own_code
from fedrepro.plugins.installed import INSTALLED
from fedrepro.plugins.loading import Reference
from fedrepro.store.cache import CACHE, Artifact


class Classifier:
    def __init__(self, run: Artifact, classes: int) -> None:
        record = run.read_training_record()
        self.classes = classes
        self.channels, self.side, _ = record.input.shape
        self.scale, self.shift = scale_and_shift(record.input.mean, record.input.std)
        self.mixed = record.provenance.precision == "bfloat16"
        self.batch_size = max(CHUNK_PIXELS // self.side**2, 1)
        self.model = rebuilt_model(run, (self.channels, self.side, self.side), classes).eval()
        self.model.load_state_dict(safetensors.torch.load_file(run.weights))

    @torch.no_grad()
    def logits(self, pixels: Pixels) -> NDArray[np.float32]:
        """Images × classes."""
        logits = []
        for batch in torch.from_numpy(pixels).split(self.batch_size):
            images = resized(batch, self.side).expand(-1, self.channels, -1, -1).float()
            with torch.autocast("cpu", torch.bfloat16, enabled=self.mixed):
                output = self.model((images * self.scale + self.shift).contiguous())
            logits.append(logits_in(output, self.classes).float())
        return torch.cat(logits).numpy()


@loading.modules_as_found()
def rebuilt_model(run: Artifact, shape: tuple[int, int, int], classes: int) -> nn.Module:
    """A stored run's architecture. It is refused if what that is made from has changed."""

    def refuse(changed: Iterable[object]) -> None:
        for file in changed:
            raise InputError(f"{file} has changed since this run. Restore it, or train again.")

    job, record = Job.read(run), run.read_training_record()
    name, reference = job.settings["training"]["model"], job.references["model"]
    project = next(each.parents[1] for each in run.folder.parents if each.name == CACHE.name)
    if not reference.folder:  # ours may have moved since
        reference = Reference(MODELS.get(name, TIMM))
    elif (frozen := run.frozen_job) and frozen.place:  # and so may the project
        reference = Reference(reference.target, str((project / frozen.place[0]).resolve().parent))

    loading.forget()
    files = Fingerprinter().files([reference.source])
    for path, digest in files.items():
        file = name_of(path)
        is_own = own_code({file: digest}) or job.code.get(file, "").startswith(OWN)
        refuse([path] if is_own and digest not in job.files.get(file, digest) else [])
    digests = Fingerprinter()([reference.source])
    packages = [name for name in digests.keys() & job.files.keys() if name.startswith(INSTALLED)]
    refuse(package for package in packages if digests[package] != job.files[package])
    now = replace(job, modules=[], references={"model": reference}, files=digests)
    with chdir(project), (recorder := Recorder(now)).recording():
        model = builder_of(reference, name)(shape, classes)
    if record.place is not None:  # else nothing was recorded
        refuse(file for file in recorder.opened if record.reads.get(file) != recorder.reads[file])
    return model
