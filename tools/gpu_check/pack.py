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
from importlib.metadata import Distribution, PackagePath, distribution
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from fedrepro.data import catalog
from fedrepro.data.spec import DataSpec
from fedrepro.jobs.provenance import commit
from fedrepro.paths import ROOT

LIMIT_BYTES = 64 * 2**20
PREINSTALLED = ["torch", "torchvision", "numpy"]
PERHAPS_TOO_OLD = ["filelock", "typing-extensions"]
"""These come with torch, but perhaps too old."""
NOT_NEEDED = ["matplotlib", "seaborn", "scikit-learn", "huggingface-hub"]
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
"""These files are left out. The last is a solver that our scheduler does not call."""


def needed_by(requirements: Iterable[str], but: Collection[str] = ()) -> dict[str, Distribution]:
    """Return these packages as they are installed here, with all that they need in turn."""
    packages = {}
    pending = [Requirement(text) for text in requirements]
    while pending:
        name = canonicalize_name(pending.pop().name)
        if name in packages or name in but:
            continue
        packages[name] = distribution(name)
        for text in packages[name].requires or ():
            requirement = Requirement(text)
            if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
                pending.append(requirement)
    return packages


def add_libraries(site: Path, python: str, also_installed: list[str]) -> None:
    """Put in `site` the libraries that the other machine lacks."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    left_out = needed_by(PREINSTALLED).keys() - set(PERHAPS_TOO_OLD)
    left_out.update(map(canonicalize_name, also_installed))
    left_out.update(NOT_NEEDED)
    compiled = []
    for name, package in needed_by([*project["dependencies"], "pytest"], but=left_out).items():
        files = [file for file in package.files or () if ".." not in file.parts]
        if any(file.suffix == ".so" for file in files):
            compiled.append(f"{name}=={package.version}")
        else:
            copy_installed(files, site)  # as some packages have no wheel
    install_wheels(compiled, site, python)
    delete_unused(site)


def copy_installed(files: list[PackagePath], site: Path) -> None:
    for file in files:
        if file.suffix != ".pyc":
            (site / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file.locate(), site / file)


def install_wheels(requirements: list[str], site: Path, python: str) -> None:
    """Install the wheels that are built for the other machine's Python."""
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    command += [f"--target={site}", "--only-binary=:all:", f"--python-version={python}"]
    command += [f"--platform={platform}" for platform in PLATFORMS]
    subprocess.run([*command, *requirements], check=True)


def delete_unused(site: Path) -> None:
    for pattern in UNUSED:
        for path in list(site.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def add_code(folder: Path) -> None:
    listing = ["git", "-C", str(ROOT), "ls-files", "-z", *CODE]
    names = subprocess.check_output(listing, text=True).split("\0")
    for name in filter(None, names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    (folder / "COMMIT").write_text(commit() or "")


def add_data(folder: Path, sample: Path, data_dir: Path | None) -> None:
    """Add Fashion-MNIST, and move the sample beside it. Unzipped, xz stores their images once."""
    with TemporaryDirectory() as downloads:
        source = catalog.fetch(DataSpec(name="fashion-mnist"), data_dir, Path(downloads))
        shutil.copytree(source, folder)
    (folder / "sample").mkdir()
    for file in sample.glob("*.gz"):
        (folder / "sample" / f"{file.stem}.raw").write_bytes(gzip.decompress(file.read_bytes()))
        file.unlink()


def compress(folder: Path, into: Path) -> None:
    target = into / f"{folder.name}.tar.xz"
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 9}]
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
        code = Path(scratch, "code")
        site = Path(scratch, "site")
        data = Path(scratch, "data")
        app = Path(scratch, "app")
        app.mkdir()
        add_code(code)
        add_data(data, code / catalog.SAMPLE_FOLDER.relative_to(ROOT), args.data_dir)
        add_libraries(site, args.python, args.has)
        with ThreadPoolExecutor() as pool:
            list(pool.map(compress, [code, data, site], [app] * 3))
        shutil.copyfile(Path(__file__).with_name("there.py"), app / "__main__.py")
        zipapp.create_archive(app, args.out)
    size = args.out.stat().st_size
    if size >= LIMIT_BYTES:
        sys.exit(f"error: {args.out} has {size / 2**20:.1f} MiB. Leave something out with --has.")
    print(f"{args.out}: {size / 2**20:.1f} MiB. There, run: python3 {args.out.name} --minutes 60")


if __name__ == "__main__":
    main()
