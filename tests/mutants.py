"""Faults that `fedrepro verify` should catch, each as one edit to the package.

Run as a script, it scores `verify` on a folder, with no fault and then with each one that is named:

    python tests/mutants.py "a uniform draw" "lowest losses" -- results/NAME --runs 20
"""

import re
import sys
from collections import Counter
from pathlib import Path
from subprocess import run
from tempfile import TemporaryDirectory

from as_released import CODE, copy_code

MUTANTS = {
    "a uniform draw": (
        "selection/fedcor.py",
        "gp.select_clients(self.embeddings, server.shares, count, penalties, noise)",
        "uniform_cohort(server, count)",
    ),
    "no annealing": ("selection/fedcor.py", "self.settings.anneal**", "1.0**"),
    "lowest losses": ("selection/powd.py", "-server.client_losses", "server.client_losses"),
    "no thresholds": ("semisupervised/cbafed.py", "on_host, self.thresholds,", "on_host, 0,"),
    "a wrong learning rate": ("engine/training.py", "* 0.5**halvings", "* 0.5**halvings * 1.05"),
}


def mutate(checkout, name):
    file, old, new = MUTANTS[name]
    path = checkout / "src/fedrepro" / file
    text = path.read_text("utf-8")
    assert text.count(old) == 1
    path.write_text(text.replace(old, new), "utf-8")


def score(names, options):
    """Count each label's verdicts."""
    with TemporaryDirectory() as scratch:
        copy_code(CODE, Path(scratch))
        for name in names:
            mutate(Path(scratch), name)
        command = ["env", f"PYTHONPATH={scratch}/src", sys.executable, "-m", "fedrepro", "verify"]
        output = run([*command, *options], capture_output=True, text=True).stdout
    return Counter(re.findall(r"^  .+?: (.+), seed \d+: ([a-z ]+):", output, re.M))


if __name__ == "__main__":
    split = sys.argv.index("--")
    for names in [[], *([name] for name in sys.argv[1:split])]:
        print(*names or ["no fault"])
        for (label, verdict), count in sorted(score(names, sys.argv[split + 1 :]).items()):
            print(f"  {label}: {count} {verdict}", flush=True)
