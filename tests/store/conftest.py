import shutil

import pytest
from store.released import RELEASES, Released


@pytest.fixture
def unpack(tmp_path, monkeypatch, capsys, undrawn):
    """Makes the current folder one that a release wrote."""

    def unpacked(release):
        project = Released(tmp_path / "mine", capsys, release)
        monkeypatch.chdir(project.folder)
        return project

    return unpacked


@pytest.fixture
def old(unpack):
    return unpack("271c721")


@pytest.fixture(params=RELEASES)
def released(request, unpack):
    return unpack(request.param)


@pytest.fixture
def today(old):
    """The same study, trained and sealed by today's code."""
    shutil.rmtree("results")
    old.work()
    return old
