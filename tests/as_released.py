"""The code under test, as a user would get it if this checkout were released now.

An edit to the package rightly changes its keys, until `shipped.json` is written again. So while
there are edits, the tests run on a copy for which that has been done.
"""

import atexit
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp

ROOT = Path(__file__).resolve().parents[1]
PARTS = ("src", "workflow", "profiles", "config")
IS_EDITED = """
from fedrepro.plugins.fingerprint import own_code, package_digests
raise SystemExit(bool(own_code(package_digests())))
"""


def python_in(root, *arguments):
    environment = os.environ | {"PYTHONPATH": str(root / "src")}
    return subprocess.run([sys.executable, *arguments], env=environment)


def copy_code(source, target):
    for name in PARTS:
        shutil.copytree(source / name, target / name)
    shutil.copy(source / "Snakefile", target)


def released_root():
    if python_in(ROOT, "-c", IS_EDITED).returncode == 0:
        return ROOT
    copy = Path(mkdtemp(prefix="fedrepro-")).resolve()
    atexit.register(shutil.rmtree, copy)
    copy_code(ROOT, copy)
    python_in(copy, "-m", "fedrepro.plugins.fingerprint").check_returncode()
    return copy


# The variable hands it to pytest's workers, so that it is worked out only once.
if "FEDREPRO_TESTED" not in os.environ:
    os.environ["FEDREPRO_TESTED"] = str(released_root())
CODE = Path(os.environ["FEDREPRO_TESTED"])
