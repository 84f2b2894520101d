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
class CacheSupplier:
    """This supplier reads the current folder's cache. It refuses code that others may have sent."""

    finder: DataFinder
    verified_folder: Path

    def data(self, run: StoredRun) -> Path:
        try:
            return self.finder.data_of(run)
        except NotChecked as reason:
            if run.built_in_data:
                raise
            raise NotChecked(f"{reason}. {ADVICE}") from reason

    def weights(self, run: StoredRun) -> Path:
        return self.finder.weights_of(run)

    def dealing(self, run: StoredRun, data: Prepared) -> Dealing:
        for artifact in artifacts_in(CACHE / "partition"):
            if artifact.frozen_job and artifact.frozen_job.settings == run.record.partition:
                dealing = Job.read(artifact).dealing
                if dealing:
                    return dealing
        raise NotChecked(f"its partition, which is a user's own, is not at hand. {ADVICE}")

    def with_own_code(self, run: StoredRun, job: Job) -> Job:
        cached = self.cached_references(run)
        references = dict(job.references)
        for role, name in run.parts.items():
            if role in references:
                continue
            if role not in cached or not self.is_users_own(cached[role]):
                raise NotChecked(f"its code, {name}, is not at hand. {ADVICE}")
            references[role] = cached[role]
        return replace(job, references=references)

    def cached_references(self, run: StoredRun) -> dict[str, Reference]:
        """Return the code that the run's job in the cache names, if that cache is to be trusted."""
        artifact = run_artifact(CACHE, run.record.key)
        if not artifact.frozen_job or self.may_have_been_sent(Path.cwd()):
            return {}
        return Job.read(artifact).references

    def is_users_own(self, reference: Reference) -> bool:
        """Return whether a reference names a file of this user's, and not one of a sender's.

        A job that was planned here names its file by the real path, which a sender lacks.
        """
        file = reference.source
        if not (isinstance(file, Path) and file.is_file() and file == file.resolve()):
            return False
        return not self.may_have_been_sent(file)

    def may_have_been_sent(self, path: Path) -> bool:
        """Return whether a path is in the folder that is being verified, or in a results folder."""
        if path.is_relative_to(self.verified_folder.resolve()):
            return True
        return any(is_results_folder(folder) for folder in (path, *path.parents))
