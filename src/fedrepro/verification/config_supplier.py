"""With `--config`, that file supplies own code, data and partitions. It decides nothing else.

The file is not planned, so that whatever it lacks costs only the runs that need that.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from fedrepro.config.reading import validated
from fedrepro.config.sections import FileSettings, where_it_belongs
from fedrepro.config.studies import base_of, load_study
from fedrepro.config.yaml_file import read_yaml
from fedrepro.data.dealing import Dealing, dealing_of
from fedrepro.data.own_partition import call_deal, read_clients
from fedrepro.data.prepared import Prepared
from fedrepro.data.spec import DataSpec
from fedrepro.errors import InputError, within
from fedrepro.jobs.job import Job
from fedrepro.plugins.loading import Reference
from fedrepro.verification.config_classes import ClassFinder
from fedrepro.verification.config_paths import with_paths_here
from fedrepro.verification.data import DataFinder, is_data_of
from fedrepro.verification.inputs import NotChecked, one_line
from fedrepro.verification.stored import StoredRun
from fedrepro.verification.study_inputs import StudyInputs


@dataclass(frozen=True)
class ConfigContents:
    """This is all that `verify` takes from a configuration."""

    file_name: str
    inputs: StudyInputs
    """The inputs are the code, data and files that the configuration's studies name."""
    data_dir: Path | None


def read_config(path: Path) -> ConfigContents:
    """Read a configuration, with the studies that it takes from other files."""
    settings = settings_in(path)
    base = base_of(path)
    included = [base / other.expanduser() for other in settings.studies_of]
    inputs = StudyInputs()
    for file in [*included, path]:
        for stated in settings_in(file).studies:
            with within(file.name):
                # This finds mistakes. It would also open a partition file, which may be lacking.
                load_study(stated | {"partition": "iid"}, base_of(file))
            inputs.add(stated, base_of(file))
    data_dir = None
    if settings.data_dir:
        data_dir = base / settings.data_dir.expanduser()
        if not data_dir.is_dir():
            raise InputError(f"{path.name}: data_dir: {data_dir} is not a folder.")
    return ConfigContents(path.name, inputs, data_dir)


def settings_in(path: Path) -> FileSettings:
    typed = read_yaml(path)
    with within(path.name):
        return validated(FileSettings, typed | {"name": "unused"}, where_it_belongs)


class ConfigSupplier:
    """This supplier knows each input by its content, so names, seeds and rounds play no part."""

    def __init__(self, config: ConfigContents, finder: DataFinder, runs: list[StoredRun]) -> None:
        self.file_name = config.file_name
        self.inputs = config.inputs
        self.data_finder = finder
        self.class_finder = ClassFinder(config.file_name, config.inputs.references, runs)
        self.data_errors: dict[DataSpec, str] = {}
        """Each data set that could not be prepared has its error here."""

    def data(self, run: StoredRun) -> Path:
        if run.built_in_data:
            return self.data_finder.data_of(run)
        errors = []
        problem = "is not among what"
        for spec in self.candidate_datasets(run):
            folder = self.try_to_prepare(run, spec)
            if folder and is_data_of(run, folder):
                return folder
            if folder:
                problem = "differs from what"
            if spec in self.data_errors:
                errors.append(self.data_errors[spec])
        raise not_checked(f"{run.its_data} {problem} {self.file_name} supplies", errors)

    def candidate_datasets(self, run: StoredRun) -> Iterator[DataSpec]:
        """Yield the file's data sets that may be the run's, whose data is not known as built in."""
        for spec in self.inputs.datasets:
            if run.data and spec.name:  # The manifest says that the run's data is not built in.
                continue
            yield spec
            if spec.images and run.has_own_partition:  # A partition file sets `as_listed`.
                yield spec.model_copy(update={"as_listed": True})

    def try_to_prepare(self, run: StoredRun, spec: DataSpec) -> Path | None:
        """Prepare a data set, or else note why that fails, so that it is not tried again."""
        if spec in self.data_errors:
            return None
        try:
            return self.data_finder.prepare_for(run, spec)
        except InputError as error:
            self.data_errors[spec] = one_line(error)
            return None

    def weights(self, run: StoredRun) -> Path:
        return self.data_finder.weights_of(run)

    def dealing(self, run: StoredRun, data: Prepared) -> Dealing:
        stored = run.record.partition
        errors = []
        for partition in self.inputs.partitions:
            try:
                dealing = deal(partition, run, data)
            except InputError as error:
                errors.append(one_line(error))
                continue
            if dealing.digest == stored["dealing"]:
                return replace(dealing, names=stored.get("clients' names", dealing.names))
        raise not_checked(f"no partition in {self.file_name} deals as its own did", errors)

    def with_own_code(self, run: StoredRun, job: Job) -> Job:
        references = job.references | self.class_finder.classes_of(run)
        job = replace(job, references=references)
        return with_paths_here(job, run, self.inputs.settings)


def not_checked(problem: str, errors: list[str]) -> NotChecked:
    """Return the exception for a problem, with the errors that may have caused it."""
    causes = "; ".join(dict.fromkeys(errors))
    if causes:
        return NotChecked(f"{problem} ({causes})")
    return NotChecked(problem)


def deal(partition: Path | Reference, run: StoredRun, data: Prepared) -> Dealing:
    """Deal the images as a user's partition file does, or their function with the run's seed."""
    labels = data.train_labels
    if data.validation is not None:
        labels = labels[~data.validation]
    if isinstance(partition, Path):
        with within(partition.name):
            return dealing_of(read_clients(partition), len(labels))
    stored = run.record.partition
    client_count = stored["partition"]["clients"]
    with within(partition.target):
        clients = call_deal(partition, labels.tolist(), client_count, stored["seed"])
        return dealing_of(clients, len(labels))
