import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from unfriendly_slurm import PACKAGES, PROGRAMS, SEARCHED, Slurm


@pytest.fixture(scope="module")
def cluster():
    if os.geteuid():
        pytest.skip("starting Slurm needs root")
    if " " in sys.executable:
        pytest.skip("Snakemake's job scripts cannot use a Python whose path has a space")
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=SEARCHED)]:
        pytest.skip(f"needs {missing[0]}: apt-get install {PACKAGES}")
    with tempfile.TemporaryDirectory() as folder:  # pytest's paths are too long for a socket
        cluster = Slurm(Path(folder))
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.clear()
