"""Prints the path of a Python that runs this checkout, making or mending .venv if need be.

Usage: python3 tools/environment.py [EXTRA ...]

It needs only the standard library, and parses on old Pythons so that it can say they are old.
"""

import platform
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
MARK = VENV / "made-for"  # in one that we made: the checkout's path, once it is finished
PINS = ROOT / "constraints.txt"
INSTALLED = VENV / "installed-pins.txt"
WITH_TORCH = ("torch", "triton", "nvidia-", "cuda-", "setuptools", "sympy", "mpmath")
SUPPORTED = """The tested versions of fedrepro's libraries are built for Python 3.11 to 3.13, on
  Linux with glibc 2.28 or newer (x86-64 or ARM64), and
  macOS 14 or newer on Apple silicon."""
NAME_ANOTHER = "Name another Python, as in: PYTHON=python3.11 ./reproduce"
BRING_YOUR_OWN = "Or try untested versions: run `pip install -e .` in an environment of your own."


def satisfied(extras: "list[str]") -> bool:
    """Return whether this Python has every dependency, at a version that we allow."""
    import tomllib
    from importlib.metadata import PackageNotFoundError, version

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    dependencies = list(project["dependencies"])
    for extra in extras:
        dependencies += project["optional-dependencies"][extra]
    try:
        from packaging.requirements import Requirement

        return all(
            requirement.specifier.contains(version(requirement.name), prereleases=True)
            for requirement in map(Requirement, dependencies)
        )
    except (ImportError, PackageNotFoundError):
        return False


def pins() -> str:
    """Return the tested versions. In a .venv that the user made, their own build of torch stays."""
    lines = PINS.read_text("utf-8").splitlines(keepends=True)
    has_own_torch = not MARK.exists() and any(VENV.glob("lib/*/site-packages/torch-*.dist-info"))
    if has_own_torch:
        lines = [line for line in lines if not line.startswith(WITH_TORCH)]
    return "".join(lines)


def is_pinned() -> bool:
    return INSTALLED.exists() and INSTALLED.read_bytes() == PINS.read_bytes()


def is_usable() -> bool:
    """Return whether .venv is the user's own, or one of ours that is finished and has not moved."""
    return PYTHON.exists() and (not MARK.exists() or MARK.read_text("utf-8") == str(ROOT))


def numbers(version: str) -> "tuple[int, ...]":
    return tuple(int(part) for part in version.split(".")[:2] if part)


def unsupported_system() -> str:
    """Describe this system if some pin has no wheel for it, and return nothing otherwise."""
    system = platform.system()
    machine = platform.machine()
    if system == "Darwin":
        release = platform.mac_ver()[0]
        is_supported = machine == "arm64" and numbers(release) >= (14,)
        return "" if is_supported else f"macOS {release} on {machine}"
    library, release = platform.libc_ver()
    is_recent = system == "Linux" and library == "glibc" and numbers(release) >= (2, 28)
    if is_recent and machine in ("x86_64", "aarch64"):
        return ""
    return f"{system} on {machine}, with {library or 'an unknown C library'} {release}".strip()


def check_platform() -> None:
    """Exit on a platform where pip would fail part-way, and not say what would work."""
    if sys.version_info[:2] > (3, 13):
        python = ".".join(map(str, sys.version_info[:2]))
        sys.exit(f"{SUPPORTED}\nThis is Python {python}. {NAME_ANOTHER}\n{BRING_YOUR_OWN}")
    system = unsupported_system()
    if system:
        sys.exit(f"{SUPPORTED}\nThis is {system}. Use a Linux container.\n{BRING_YOUR_OWN}")


def make_venv() -> None:
    if not (find_spec("venv") and find_spec("ensurepip")):
        sys.exit("Python's venv module is missing. Install it: sudo apt install python3-venv")
    base_python = Path(sys.executable).resolve()  # this one may be .venv's own
    shutil.rmtree(VENV, ignore_errors=True)  # pip takes a half-unpacked package for a whole one
    VENV.mkdir(parents=True, exist_ok=True)
    MARK.touch()
    if subprocess.run([base_python, "-m", "venv", VENV]).returncode:
        sys.exit(f"Could not make {VENV}, for the reason above.")


def install(extras: "list[str]") -> None:
    if not is_usable():
        check_platform()
        print(
            f"Setting up {VENV}. With PyTorch's CUDA build this downloads about 3 GB, takes 6 GB "
            "of disk and a few minutes. README.md shows a CPU-only install, which is far smaller.",
            file=sys.stderr,
        )
        make_venv()
    if MARK.exists():
        MARK.write_text("unfinished", "utf-8")
    target = f".[{','.join(extras)}]" if extras else "."
    (VENV / "pins.txt").write_text(pins(), "utf-8")
    pip = [PYTHON, "-m", "pip", "install", "--constraint", VENV / "pins.txt", "--editable", target]
    if subprocess.run(pip, cwd=ROOT, stdout=sys.stderr).returncode:
        sys.exit("pip failed, for the reason above. Run the same command to try again.")
    shutil.copyfile(PINS, INSTALLED)
    if MARK.exists():
        MARK.write_text(str(ROOT), "utf-8")


def main() -> None:
    if sys.version_info[:2] < (3, 11):  # noqa: UP036
        sys.exit(f"fedrepro needs Python 3.11 to 3.13. {NAME_ANOTHER}")
    extras = sys.argv[1:]
    if extras and extras[0] == "--check":
        sys.exit(not satisfied(extras[1:]))
    if Path(sys.prefix).resolve() != VENV and satisfied(extras):
        print(sys.executable)
        return
    check = [PYTHON, __file__, "--check", *extras]
    if not (is_usable() and is_pinned()) or subprocess.run(check).returncode:
        install(extras)
    print(PYTHON)


if __name__ == "__main__":
    main()
