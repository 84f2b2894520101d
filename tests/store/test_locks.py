import errno
import fcntl

from fedrepro.files import locked
from fedrepro.store.cache import Artifact


def test_a_job_is_busy_only_while_it_is_held_and_asking_makes_no_folder(tmp_path):
    artifact = Artifact(tmp_path / "job")
    assert not artifact.busy
    assert not artifact.folder.exists()
    artifact.folder.mkdir()
    with locked(artifact.lock):
        assert artifact.busy
    assert not artifact.busy


def test_a_job_that_the_first_release_is_running_is_seen(tmp_path):
    with (tmp_path / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert Artifact(tmp_path).busy


def test_another_process_that_is_only_asking_does_not_make_it_busy(tmp_path):
    with (tmp_path / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        assert not Artifact(tmp_path).busy


def test_a_file_system_without_locks_never_holds_a_job_up(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    with locked(tmp_path / "lock"), locked(tmp_path / "lock"):
        assert not Artifact(tmp_path).busy
