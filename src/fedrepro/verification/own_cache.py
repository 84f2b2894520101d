"""Without `--config`, only the user's own cache supplies what is not built in."""

from dataclasses import dataclass, replace
from pathlib import Path

from fedrepro.data.dealing import Dealing
from fedrepro.data.prepared import Prepared
from fedrepro.jobs.job import Job
from fedrepro.plugins.loading import Reference
from fedrepro.store.cache import CACHE, artifacts_in, run_artifact
from fedrepro.store.manifest import is_results_folder
from fedrepro.verification.data import DataFinder
from fedrepro.verification.inputs import NotChecked
from fedrepro.verification.stored import StoredRun

ADVICE = "Supply it with --config FILE"


@dataclass(frozen=True)
class OwnCache:
    finder: DataFinder
    verified: Path
    """The folder that is being verified."""

    def data(self, run: StoredRun) -> Path:
        try:
            return self.finder.of(run)
        except NotChecked as reason:
            if run.built_in_data:
                raise
            raise NotChecked(f"{reason}. {ADVICE}") from reason

    def weights(self, run: StoredRun) -> Path:
        return self.finder.weights(run)

    def dealing(self, run: StoredRun, data: Prepared) -> Dealing:
        for artifact in artifacts_in(CACHE / "partition"):
            if artifact.frozen_job and artifact.frozen_job.settings == run.record.partition:
                dealing = Job.read(artifact).dealing
                if dealing:
                    return dealing
        raise NotChecked(f"its partition, which is a user's own, is not at hand. {ADVICE}")

    def with_own_code(self, run: StoredRun, job: Job) -> Job:
        cached = run_artifact(CACHE, run.record.key)
        is_usable = cached.frozen_job and not self.may_have_been_sent(Path.cwd())
        named = Job.read(cached).references if is_usable else {}
        references = dict(job.references)
        for role, name in run.parts.items():
            if role in references:
                continue
            if role not in named or not self.is_own(named[role]):
                raise NotChecked(f"its code, {name}, is not at hand. {ADVICE}")
            references[role] = named[role]
        return replace(job, references=references)

    def is_own(self, reference: Reference) -> bool:
        """A job that was planned here names its file by the real path, which a sender lacks."""
        file = reference.source
        if not (isinstance(file, Path) and file.is_file() and file == file.resolve()):
            return False
        return not self.may_have_been_sent(file)

    def may_have_been_sent(self, path: Path) -> bool:
        """Whether it is in the folder that is being verified, or in any results folder."""
        if path.is_relative_to(self.verified.resolve()):
            return True
        return any(map(is_results_folder, (path, *path.parents)))
