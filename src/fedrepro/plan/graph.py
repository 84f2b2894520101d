"""Links each new job to its code and its inputs, and keeps one of each distinct job."""

from dataclasses import replace

from fedrepro.jobs.job import Job
from fedrepro.plan.corrections import CORRECTIONS
from fedrepro.plan.finder import Finder
from fedrepro.plan.keys import Fingerprint, code_of
from fedrepro.plugins.fingerprint import own_code
from fedrepro.store.cache import REUSED


class JobGraph:
    """The graph holds the jobs that have been planned so far. Many runs may share one job."""

    def __init__(self, finder: Finder, fingerprint: Fingerprint) -> None:
        self.finder = finder
        self.fingerprint = fingerprint
        self.jobs: dict[str, Job] = {}
        """The jobs are listed by name, each after its inputs."""
        self.names: dict[tuple[object, ...], str] = {}
        """A job's name is looked up by its signature and the paths of the user's files."""

    def add(self, draft: Job, inputs: dict[str, Job]) -> Job:
        """Complete a draft, and return the job that stands for it in the graph.

        A draft leaves its `code` and `input_signatures` empty, and has no key.
        """
        job = self.with_inputs(self.with_code(draft), inputs)
        identity = (job.signature, *job.users_files)
        if identity not in self.names:
            job = self.finder.locate(job)
            self.jobs.setdefault(job.name, job)
            self.names[identity] = job.name
        name = self.names[identity]
        self.jobs[name] = merged(self.jobs[name], job)
        return self.jobs[name]

    def with_code(self, draft: Job) -> Job:
        """Return the job with all that stands for code in its key, its corrections included."""
        sources = tuple(draft.sources)
        files = self.fingerprint(sources)
        corrections = [name for name, concerns in CORRECTIONS.items() if concerns(draft)]
        code = code_of(sources, files) | dict.fromkeys(corrections, "corrected")
        return replace(draft, files=files, code=code, corrections=corrections)

    def with_inputs(self, job: Job, inputs: dict[str, Job]) -> Job:
        """Return the job with its inputs, and with what it inherits from them."""
        signatures = {}
        folders = {}
        for role, source in inputs.items():
            signatures[role] = f"{source.kind}/{source.signature}"
            folders[role] = self.finder.folder_of(source)

        corrections = set(job.corrections)
        is_built_in = uses_only_ours(job)
        denied_permissions = job.denied_permissions
        for source in inputs.values():
            corrections.update(source.corrections)
            is_built_in = is_built_in and source.is_built_in
            denied_permissions = max(denied_permissions, source.denied_permissions)
        return replace(
            job,
            input_signatures=signatures,
            input_folders=folders,
            corrections=sorted(corrections),
            is_built_in=is_built_in,
            denied_permissions=denied_permissions,
        )


def uses_only_ours(job: Job) -> bool:
    """Return whether a job, apart from its inputs, takes no data, code or weights of the user's."""
    has_own_data = job.dataset is not None and not job.dataset.name
    return not (has_own_data or job.dealing or own_code(job.files) or job.weights_file)


def merged(job: Job, duplicate: Job) -> Job:
    """Return one job that serves for two with the same key.

    They can differ, as the same images may lie in two folders, and the same run be in two presets.
    """
    if duplicate.denied_permissions > job.denied_permissions:
        job = replace(job, denied_permissions=duplicate.denied_permissions)
    if duplicate.is_shortened and not job.is_shortened:
        job = replace(job, is_shortened=True)
    return job


def folders_of_input_jobs(job: Job) -> dict[str, str]:
    """Return the folders of a job's inputs by role. A checkpoint to go on from is no input."""
    return {role: folder for role, folder in job.input_folders.items() if role != "state"}


def job_name_in(folder: str) -> str:
    """Return the name of the job whose result is in this folder of the cache."""
    return folder.removeprefix(f"{REUSED}/")
