"""The benchmarks are run by hand, so only this would show that a change has broken them."""

import os
import subprocess
import sys

import pytest
from project import ROOT

PEER = ROOT / "benchmarks/.peer"


@pytest.mark.skipif(not PEER.exists(), reason="benchmarks/install-peer")
def test_the_benchmarks_start():
    environment = os.environ | {"PYTHONPATH": f"{os.environ['PYTHONPATH']}{os.pathsep}{PEER}"}
    command = [sys.executable, ROOT / "benchmarks/table.py", "--help"]
    assert "replay" in subprocess.check_output(command, env=environment, text=True)
