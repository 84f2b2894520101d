"""Packs this checkout, its libraries and Fashion-MNIST into one file under 64 MiB.

The machine that runs it needs only Python 3.12 with torch, torchvision and NumPy.
"""

import gzip
import lzma
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipapp
from argparse import ArgumentParser
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import Distribution, distribution
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from fedrepro.data import catalog
from fedrepro.data.spec import DataSpec
from fedrepro.jobs.provenance import commit
from fedrepro.paths import ROOT

LIMIT = 64 * 2**20
THERE = ["torch", "torchvision", "numpy"]
NEWER = ["filelock", "typing-extensions"]
"""These come with torch, but perhaps too old."""
SPARED = ["matplotlib", "seaborn", "scikit-learn", "huggingface-hub"]
"""Nothing is drawn or downloaded there."""
CODE = [
    "src",
    "tests",
    "benchmarks",
    "config",
    "workflow",
    "profiles",
    "Snakefile",
    "pyproject.toml",
]
PLATFORMS = [f"manylinux_2_{minor}_x86_64" for minor in range(17, 29)] + ["manylinux2014_x86_64"]
UNUSED = ["**/tests", "**/*.pyi", "**/*.pyx", "**/*.a", "*.dist-info/RECORD", "pulp/solverdir"]
"""The last is a solver that our scheduler does not call."""


def needed_by(requirements: Iterable[str], but: Collection[str] = ()) -> dict[str, Distribution]:
    """As installed here, with all that they need in turn."""
    found, todo = {}, [Requirement(each) for each in requirements]
    while todo:
        name = canonicalize_name(todo.pop().name)
        if name not in found and name not in but:
            found[name] = distribution(name)
            needs = map(Requirement, found[name].requires or ())
            todo += [
                each for each in needs if not each.marker or each.marker.evaluate({"extra": ""})
            ]
    return found


def add_libraries(site: Path, python: str, there: list[str]) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    present = needed_by(THERE).keys() - set(NEWER) | set(map(canonicalize_name, there))
    compiled = []
    for name, each in needed_by([*project["dependencies"], "pytest"], [*present, *SPARED]).items():
        files = [file for file in each.files or () if ".." not in file.parts]
        if any(file.suffix == ".so" for file in files):
            compiled.append(f"{name}=={each.version}")
            continue
        for file in (file for file in files if file.suffix != ".pyc"):  # some have no wheel
            (site / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file.locate(), site / file)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    target = [f"--target={site}", "--only-binary=:all:", f"--python-version={python}"]
    subprocess.run(
        [*pip, *target, *(f"--platform={each}" for each in PLATFORMS), *compiled], check=True
    )
    for path in [path for pattern in UNUSED for path in site.glob(pattern)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def add_code(folder: Path) -> None:
    listing = ["git", "-C", str(ROOT), "ls-files", "-z", *CODE]
    for name in filter(None, subprocess.check_output(listing, text=True).split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    (folder / "COMMIT").write_text(commit() or "")


def add_data(folder: Path, sample: Path, data_dir: Path | None) -> None:
    """Unzipped, and the sample beside the whole, so that xz stores its images only once."""
    with TemporaryDirectory() as downloads:
        source = catalog.fetch(DataSpec(name="fashion-mnist"), data_dir, Path(downloads))
        shutil.copytree(source, folder)
    (folder / "sample").mkdir()
    for file in sample.glob("*.gz"):
        (folder / "sample" / f"{file.stem}.raw").write_bytes(gzip.decompress(file.read_bytes()))
        file.unlink()


def compress(folder: Path, into: Path) -> None:
    target, filters = into / f"{folder.name}.tar.xz", [{"id": lzma.FILTER_LZMA2, "preset": 9}]
    if folder.name == "site":
        filters.insert(0, {"id": lzma.FILTER_X86})
    with lzma.open(target, "wb", filters=filters) as file, tarfile.open(None, "w|", file) as tar:
        for path in sorted(folder.rglob("*"), key=lambda path: (path.suffix, path)):
            tar.add(path, path.relative_to(folder.parent), recursive=False)
    print(f"{folder.name}: {target.stat().st_size / 2**20:.1f} MiB", flush=True)


def main() -> None:
    parser = ArgumentParser("tools/gpu-check", description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, default=Path("gpu-check.pyz"))
    add("--data-dir", type=Path, help="a folder to search before downloading Fashion-MNIST")
    add("--python", default="3.12", help="the version of Python there")
    add("--has", nargs="+", default=[], metavar="PACKAGE", help="leave out what is there already")
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        code, site, data, app = (Path(scratch, name) for name in ("code", "site", "data", "app"))
        app.mkdir()
        add_code(code)
        add_data(data, code / catalog.SAMPLE_FOLDER.relative_to(ROOT), args.data_dir)
        add_libraries(site, args.python, args.has)
        with ThreadPoolExecutor() as pool:
            list(pool.map(compress, [code, data, site], [app] * 3))
        shutil.copyfile(Path(__file__).with_name("there.py"), app / "__main__.py")
        zipapp.create_archive(app, args.out)
    if (size := args.out.stat().st_size) >= LIMIT:
        sys.exit(f"error: {args.out} has {size / 2**20:.1f} MiB. Leave something out with --has.")
    print(f"{args.out}: {size / 2**20:.1f} MiB. There, run: python3 {args.out.name} --minutes 60")


if __name__ == "__main__":
    main()
