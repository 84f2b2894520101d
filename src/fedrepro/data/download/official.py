"""Lists the built-in data sets' files, the sums that pin them, and where they are published."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Download:
    """A download is a published file, with the sums of what it holds once unpacked.

    Mirrors and Debian pack the same bytes in different ways, so a sum of the whole would not do.
    """

    name: str
    members: dict[str, str]


@dataclass(frozen=True)
class Photographs:
    """This is a ZIP file of JPEGs with no known sum, pinned by all else that is known of it."""

    folder: str
    zip_bytes: int
    pattern: str
    """An image's name is this pattern, filled in with one of the `numbers`."""
    numbers: range
    size: tuple[int, int]
    """Every image has this width and height."""

    @property
    def name(self) -> str:
        return f"{self.folder}.zip"


@dataclass(frozen=True)
class Official:
    """This is all that is known of a built-in data set without its files."""

    train: int
    test: int
    """There are no test images if the publisher gives no split."""
    classes: str
    """This text lists the classes and their sizes."""
    downloads: tuple[Download, ...]
    class_count: int = 10
    channels: int = 3
    mirrors: tuple[str, ...] = ()
    photographs: Photographs | None = None
    installed: Path | None = None
    """A system package may have put the files in this folder."""
    pickles: tuple[str, ...] = ()
    """If torchvision keeps another version, these are the names of its folder and its archive."""


def _idx_files(*sums: str) -> tuple[Download, ...]:
    """Return the four gzipped IDX files, given the SHA-256 of each once it is unpacked."""
    names = (
        "train-images-idx3-ubyte",
        "train-labels-idx1-ubyte",
        "t10k-images-idx3-ubyte",
        "t10k-labels-idx1-ubyte",
    )
    pairs = zip(names, sums, strict=True)
    return tuple(_one_file(name, sha256, packed_in=f"{name}.gz") for name, sha256 in pairs)


def _one_file(name: str, sha256: str, packed_in: str | None = None) -> Download:
    """Return a download that holds one file, or is that file."""
    return Download(packed_in or name, {name: f"sha256:{sha256}"})


OFFICIAL = {
    "fashion-mnist-sample": Official(
        train=10_000,
        test=2_000,
        classes="10, of 1,200 images each",
        channels=1,
        downloads=_idx_files(
            "d33512cfdc636a0d8972818e6659995be209a88891df7fa2109d7895922c8985",
            "620cb8e3b9348037c5ff9a07b02d773ab165330e072dfd19e0d21c59f8042dcf",
            "15a92dd1e9b16ea361928086e77df4dfa890c255c00b5a8c8162c1040ce8eef1",
            "234596aeb6eb48133ec99a62541f90bc0728c9559a681f1e0638037462458f2c",
        ),
    ),
    "fashion-mnist": Official(
        train=60_000,
        test=10_000,
        classes="10, of 7,000 images each",
        channels=1,
        downloads=_idx_files(
            "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
            "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
            "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
            "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
        ),
        mirrors=(
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
            "https://github.com/zalandoresearch/fashion-mnist/raw/master/data/fashion/",
            "https://storage.googleapis.com/tensorflow/tf-keras-datasets/",
        ),
        installed=Path("/usr/share/datasets/fashion-mnist"),
    ),
    "cifar10": Official(
        train=50_000,
        test=10_000,
        classes="10, of 6,000 images each",
        downloads=(
            Download(
                "cifar-10-binary.tar.gz",
                {
                    "data_batch_1.bin": "sha1:aadd24acce27caa71bf4b10992e9e7b2d74c2540",
                    "data_batch_2.bin": "sha1:c0ba65cce70568cd57b4e03e9ac8d2a5367c1795",
                    "data_batch_3.bin": "sha1:1dd00a74ab1d17a6e7d73e185b69dbf31242f295",
                    "data_batch_4.bin": "sha1:aab85764eb3584312d3c7f65fd2fd016e36a258e",
                    "data_batch_5.bin": "sha1:26e2849e66a845b7f1e4614ae70f4889ae604628",
                    "test_batch.bin": "sha1:67eb016db431130d61cd03c7ad570b013799c88c",
                },
            ),
        ),
        mirrors=(
            "https://www.cs.toronto.edu/~kriz/",
            "https://cave.cs.toronto.edu/kriz/",
            "https://apache-mxnet.s3-accelerate.dualstack.amazonaws.com/gluon/dataset/cifar10/",
        ),
        pickles=("cifar-10-batches-py", "cifar-10-python.tar.gz"),
    ),
    "cifar100": Official(
        train=50_000,
        test=10_000,
        classes="100, of 600 images each",
        class_count=100,
        downloads=(
            Download(
                "cifar-100-binary.tar.gz",
                {
                    "train.bin": "sha1:e207cd2e05b73b1393c74c7f5e7bea451d63e08e",
                    "test.bin": "sha1:8fb6623e830365ff53cf14adec797474f5478006",
                },
            ),
        ),
        mirrors=(
            "https://www.cs.toronto.edu/~kriz/",
            "https://cave.cs.toronto.edu/kriz/",
            "https://apache-mxnet.s3-accelerate.dualstack.amazonaws.com/gluon/dataset/cifar100/",
        ),
        pickles=("cifar-100-python", "cifar-100-python.tar.gz"),
    ),
    "svhn": Official(
        train=73_257,
        test=26_032,
        classes="the 10 digits",
        downloads=(
            _one_file(
                "train_32x32.mat",
                "435e94d69a87fde4fd4d7f3dd208dfc32cb6ae8af2240d066de1df7508d083b8",
            ),
            _one_file(
                "test_32x32.mat",
                "cdce80dfb2a2c4c6160906d0bd7c68ec5a99d7ca4831afa54f09182025b6a75b",
            ),
        ),
        mirrors=(
            "http://ufldl.stanford.edu/housenumbers/",
            "https://cseweb.ucsd.edu/~weijian/static/datasets/svhn/",
        ),
    ),
    "isic2018": Official(
        train=10_015,
        test=0,
        class_count=7,
        classes="AKIEC (327), BCC (514), BKL (1,099), DF (115), MEL (1,113), NV (6,705), "
        "VASC (142)",
        downloads=(
            _one_file(
                "ISIC2018_Task3_Training_GroundTruth.csv",
                "6cc39a6c579a5bd90639705c6a1ad4a326cb3df0626682be1cc693ec30a20ff6",
                packed_in="ISIC2018_Task3_Training_GroundTruth.zip",
            ),
            _one_file(
                "ISIC2018_Task3_Training_LesionGroupings.csv",
                "b0352393dc54843e39a7c108781c54cc8a0ef282240330ac239a88c46ea0cc0f",
            ),
        ),
        photographs=Photographs(
            folder="ISIC2018_Task3_Training_Input",
            zip_bytes=2_771_732_744,
            pattern="ISIC_{:07}.jpg",
            numbers=range(24_306, 34_321),
            size=(600, 450),
        ),
        mirrors=(
            "https://isic-archive.s3.amazonaws.com/challenges/2018/",
            "https://isic-challenge-data.s3.amazonaws.com/2018/",
        ),
    ),
}
