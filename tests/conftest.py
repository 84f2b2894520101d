import gc
import os
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import yaml
from as_released import CODE

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each job would compile the package again
os.environ["SLURM_CONF"] = str(Path(__file__).parent / "cluster" / "nowhere.conf")
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(CODE / "src"), os.getenv("PYTHONPATH")])
)
sys.path.insert(0, str(CODE / "src"))
gc.set_threshold(200_000)  # torch and pandas hold so many objects that each collection is slow


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    """Start the long tests first, so that none of them is left to run alone at the end."""
    longest_first = ["wheel", "cluster", "workflow"]
    items.sort(key=lambda test: [not test.get_closest_marker(name) for name in longest_first])
    for test in items:
        if "built" in test.fixturenames:  # a folder with every figure, which one worker draws
            test.add_marker(pytest.mark.xdist_group("built"))


@pytest.fixture(autouse=True)
def no_earlier_plugin():
    """A test that patches `sys.path` would otherwise put an earlier test's folder back for good."""
    from fedrepro.plugins import loading

    loading.forget()


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """Plans a file's text, or some studies, in an empty folder."""
    from fedrepro.config.studies import load_config  # NumPy reads OMP_NUM_THREADS on import
    from fedrepro.plan.planner import make_plan

    monkeypatch.chdir(tmp_path)

    def planned(*studies, **settings):
        text = studies[0] if isinstance(studies[0], str | bytes) else None
        text = text or yaml.safe_dump({"studies": list(studies), **settings})
        path = tmp_path / "study.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return make_plan(load_config(path))

    return planned


@pytest.fixture
def undrawn(monkeypatch):
    """No figure is drawn in this process, as drawing is most of a tiny study's time."""
    monkeypatch.setattr("fedrepro.analysis.figures.writing.figures_of", lambda manifest: {})


@pytest.fixture(params=["stand-in", "real"])
def gpu(request):
    """The device `cuda`, set up as for a job. Only the stand-in is there on every machine."""
    import torch
    from stand_in_gpu import stand_in_gpu

    from fedrepro.engine import hardware
    from fedrepro.engine.training import Training

    if request.param == "real" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    with stand_in_gpu() if request.param == "stand-in" else nullcontext(), hardware.left_as_found():
        yield hardware.set_up("cuda", Training())
