"""Prints the path of a Python that runs this checkout, making or mending .venv if need be.

Usage: python3 tools/environment.py [EXTRA ...]

It needs only the standard library, and parses on old Pythons so that it can say they are old.
"""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
FINISHED = VENV / "made-for"  # written last, so a set-up that was cut short is known


def satisfied(extras: "list[str]") -> bool:
    """Whether this Python has every dependency, at a version that pyproject.toml allows."""
    import tomllib
    from importlib.metadata import PackageNotFoundError, version

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    optional = [each for extra in extras for each in project["optional-dependencies"][extra]]
    try:
        from packaging.requirements import Requirement

        wanted = map(Requirement, project["dependencies"] + optional)
        return all(each.specifier.contains(version(each.name), prereleases=True) for each in wanted)
    except (ImportError, PackageNotFoundError):
        return False


def is_whole() -> bool:
    """Whether .venv was finished, and has not moved since."""
    return PYTHON.exists() and FINISHED.exists() and FINISHED.read_text("utf-8") == str(ROOT)


def install(extras: "list[str]") -> None:
    if not is_whole():
        if not (find_spec("venv") and find_spec("ensurepip")):
            sys.exit("Python's venv module is missing. Install it: sudo apt install python3-venv")
        print(
            f"Setting up {VENV}. With PyTorch's CUDA build this downloads about 3 GB, takes 6.5 GB "
            "of disk and a few minutes. README.md shows a CPU-only install, which is far smaller.",
            file=sys.stderr,
        )
        # pip takes a half-unpacked package for a whole one, so start again.
        base_python = Path(sys.executable).resolve()  # this one may be .venv's own
        shutil.rmtree(VENV, ignore_errors=True)
        subprocess.run([base_python, "-m", "venv", str(VENV)], check=True)
    FINISHED.unlink(missing_ok=True)
    target = f".[{','.join(extras)}]" if extras else "."
    pip = [str(PYTHON), "-m", "pip", "install", "--editable", target]
    if subprocess.run(pip, cwd=ROOT, stdout=sys.stderr).returncode:
        sys.exit("pip failed, for the reason above. Run the same command to try again.")
    FINISHED.write_text(str(ROOT), "utf-8")


def main() -> None:
    if sys.version_info[:2] < (3, 11):  # noqa: UP036
        sys.exit("fedrepro needs Python 3.11 or newer. Name one: PYTHON=python3.11 ./reproduce")
    extras = sys.argv[1:]
    if extras[:1] == ["--check"]:
        sys.exit(not satisfied(extras[1:]))
    if Path(sys.prefix).resolve() != VENV and satisfied(extras):
        print(sys.executable)
        return
    if not is_whole() or subprocess.run([PYTHON, __file__, "--check", *extras]).returncode:
        install(extras)
    print(PYTHON)


if __name__ == "__main__":
    main()
