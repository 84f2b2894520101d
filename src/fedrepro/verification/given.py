"""With `--config`, that file supplies own code, data and partitions. It decides nothing else.

The file is not planned, so that whatever it lacks costs only the runs that need that.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from fedrepro.config.reading import validated
from fedrepro.config.studies import FileSettings, base_of, elsewhere, load_study
from fedrepro.config.yaml_file import read_yaml
from fedrepro.data.dealing import Dealing, dealing_of
from fedrepro.data.own_partition import call_deal, read_clients
from fedrepro.data.prepared import Prepared
from fedrepro.data.spec import DataSpec
from fedrepro.errors import InputError, within
from fedrepro.jobs.job import Job
from fedrepro.plugins.loading import Reference
from fedrepro.verification.data import DataFinder, is_data_of
from fedrepro.verification.given_code import GivenCode
from fedrepro.verification.given_files import with_given_files
from fedrepro.verification.inputs import NotChecked, one_line
from fedrepro.verification.mentions import Mentions
from fedrepro.verification.stored import StoredRun


@dataclass(frozen=True)
class GivenFile:
    name: str
    mentions: Mentions
    data_dir: Path | None


def read_given(path: Path) -> GivenFile:
    settings = settings_in(path)
    base = base_of(path)
    mentions = Mentions()
    for file in [*(base / other.expanduser() for other in settings.studies_of), path]:
        for stated in settings_in(file).studies:
            with within(file.name):
                # This finds mistakes. It would also open a partition file, which may be lacking.
                load_study(stated | {"partition": "iid"}, base_of(file))
            mentions.add(stated, base_of(file))
    data_dir = settings.data_dir and base / settings.data_dir.expanduser()
    if data_dir and not data_dir.is_dir():
        raise InputError(f"{path.name}: data_dir: {data_dir} is not a folder.")
    return GivenFile(path.name, mentions, data_dir)


def settings_in(path: Path) -> FileSettings:
    typed = read_yaml(path)
    with within(path.name):
        return validated(FileSettings, typed | {"name": "unused"}, elsewhere)


class Given:
    """Knows each thing by its content, so the file's names, seeds and rounds play no part."""

    def __init__(self, file: GivenFile, finder: DataFinder, runs: list[StoredRun]) -> None:
        self.name = file.name
        self.mentions = file.mentions
        self.finder = finder
        self.code = GivenCode(file.name, file.mentions.references, runs)
        self.faults: dict[DataSpec, str] = {}

    def data(self, run: StoredRun) -> Path:
        if run.built_in_data:
            return self.finder.of(run)
        faults = []
        has_other_data = False
        for spec in self.datasets_for(run):
            folder = self.prepared(run, spec)
            if folder and is_data_of(run, folder):
                return folder
            if spec in self.faults:
                faults.append(self.faults[spec])
            has_other_data |= folder is not None
        problem = "differs from what" if has_other_data else "is not among what"
        raise not_checked(f"{run.its_data} {problem} {self.name} supplies", faults)

    def datasets_for(self, run: StoredRun) -> Iterator[DataSpec]:
        for spec in self.mentions.datasets:
            if run.data and spec.name:  # the manifest says that its data is not built in
                continue
            yield spec
            if spec.images and "dealing" in run.record.partition:  # as a partition file sets this
                yield spec.model_copy(update={"as_listed": True})

    def prepared(self, run: StoredRun, spec: DataSpec) -> Path | None:
        if spec not in self.faults:
            try:
                return self.finder.prepared_for(run, spec)
            except InputError as error:
                self.faults[spec] = one_line(error)
        return None

    def weights(self, run: StoredRun) -> Path:
        return self.finder.weights(run)

    def dealing(self, run: StoredRun, data: Prepared) -> Dealing:
        stored = run.record.partition
        faults = []
        for partition in self.mentions.partitions:
            try:
                dealing = dealt(partition, run, data)
            except InputError as error:
                faults.append(one_line(error))
                continue
            if dealing.digest == stored["dealing"]:
                return replace(dealing, names=stored.get("clients' names", dealing.names))
        raise not_checked(f"no partition in {self.name} deals as its own did", faults)

    def with_own_code(self, run: StoredRun, job: Job) -> Job:
        job = replace(job, references=job.references | self.code.of(run))
        return with_given_files(job, run, self.mentions)


def not_checked(problem: str, faults: list[str]) -> NotChecked:
    causes = "; ".join(dict.fromkeys(faults))
    return NotChecked(f"{problem} ({causes})" if causes else problem)


def dealt(partition: Path | Reference, run: StoredRun, data: Prepared) -> Dealing:
    stored = run.record.partition
    labels = data.train_labels if data.validation is None else data.train_labels[~data.validation]
    if isinstance(partition, Path):
        with within(partition.name):
            return dealing_of(read_clients(partition), len(labels))
    with within(partition.target):
        count = stored["partition"]["clients"]
        return dealing_of(call_deal(partition, labels.tolist(), count, stored["seed"]), len(labels))
