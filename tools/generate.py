"""Brings every file that is derived from the source up to date, and says which have changed."""

import hashlib
import os
import subprocess
import sys
from argparse import ArgumentParser
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LAST_STATE = ROOT / ".generate_cache" / "state"


def generators(is_corrected: bool) -> list[list[str]]:
    """Return Python's arguments for each generator, in the order in which they must run."""
    pin_options = ["--corrected"] if is_corrected else []
    return [
        # This is first, or the others would take our edits for a user's, and give other keys.
        ["-m", "fedrepro.plugins.fingerprint"],
        ["tools/settings_page.py"],
        ["tools/schema_file.py"],
        ["tools/known_models.py"],
        ["tests/release/pin.py", *pin_options],
    ]


def run(arguments: list[str]) -> None:
    """Run a generator on this checkout's code, and exit if it fails."""
    path = os.pathsep.join([str(ROOT / "src"), str(ROOT / "tests")])
    environment = os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"}
    if subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment).returncode:
        sys.exit(f"`python {' '.join(arguments)}` failed, for the reason above.")


def file_digests() -> dict[str, str]:
    """Return the digest of each file of the checkout that git does not ignore."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    digests = {}
    for name in subprocess.check_output(command, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            digests[name] = hashlib.sha256((ROOT / name).read_bytes()).hexdigest()
    return digests


def state_of(digests: dict[str, str]) -> str:
    """Return one digest of all that the generators read and write: files and libraries."""
    libraries = sorted(f"{library.name} {library.version}" for library in distributions())
    return hashlib.sha256(repr((sorted(digests.items()), libraries)).encode()).hexdigest()


def main() -> None:
    parser = ArgumentParser("tools/generate", description=__doc__)
    parser.add_argument(
        "--corrected",
        action="store_true",
        help="pin again the reference runs whose keys a correction has changed",
    )
    is_corrected = parser.parse_args().corrected

    before = file_digests()
    if LAST_STATE.exists() and LAST_STATE.read_text() == state_of(before):
        print("Nothing has changed since the last time.")
        return
    for arguments in generators(is_corrected):
        run(arguments)
    after = file_digests()
    for name in after:
        if after[name] != before.get(name):
            print(f"Wrote {name}")
    print("All is up to date.")
    LAST_STATE.parent.mkdir(exist_ok=True)
    LAST_STATE.write_text(state_of(after))


if __name__ == "__main__":
    main()
