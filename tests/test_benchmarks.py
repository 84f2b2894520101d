"""The benchmarks are run by hand, so only this would show that a change has broken them."""

import os
import subprocess
import sys

import pytest
from project import ROOT

PEER = ROOT / "benchmarks/.peer"
with_peers = pytest.mark.skipif(not PEER.exists(), reason="benchmarks/install-peer")


def python(*arguments):
    paths = [os.environ["PYTHONPATH"], PEER, ROOT / "benchmarks", ROOT / "tests"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)


@with_peers
def test_the_benchmarks_start():
    assert "replay" in python(ROOT / "benchmarks/table.py", "--help")


@with_peers
def test_the_jax_peers_learn_as_our_round_does():
    script = """
import jax_peers, tiny

options = {"sizes": (24, 24, 24), "clients_per_round": 2, "local_epochs": 2, "lr": 0.02}
for rounds_of in (jax_peers.loop_rounds, jax_peers.fedjax_rounds):
    run = tiny.begun(rounds=20, **options)
    one_round = rounds_of(run)
    theirs = [one_round() for _ in range(20)]
    print(*tiny.column(tiny.finish(run), "accuracy")[::20], theirs[-1])
"""
    lines = python("-c", script).splitlines()
    accuracies = [[float(word) for word in line.split()] for line in lines]
    assert len(accuracies) == 2
    for untrained, ours, theirs in accuracies:
        assert untrained < 0.7 < 0.9 < min(ours, theirs)
