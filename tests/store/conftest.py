import pytest
from store.released import Released


@pytest.fixture
def old(tmp_path, monkeypatch, capsys):
    """The current folder is one that the first release wrote."""
    released = Released(tmp_path / "mine", capsys)
    monkeypatch.chdir(released.folder)
    # Drawing is most of a tiny study's time.
    monkeypatch.setattr("fedrepro.analysis.figures.figures_of", lambda manifest: {})
    return released
