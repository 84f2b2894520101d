"""Data from an .npz file or from a function."""

import textwrap
import tracemalloc

import numpy as np
import pytest

from fedrepro.data.spec import DataSpec
from fedrepro.plugins import loading

START = """
import numpy as np
from PIL import Image
x = np.random.default_rng(0).integers(0, 256, (12, 6, 6, 3), np.uint8)
y = np.arange(12) % 3

class Items:
    def __init__(self, change):
        self.change = change
    def __len__(self):
        return 12
    def __getitem__(self, i):
        return self.change(x[i]), y[i]

def both(side, **more):
    return {"train": side, "test": side, **more}
"""
X = np.random.default_rng(0).integers(0, 256, (12, 6, 6, 3), np.uint8)
Y = np.arange(12) % 3


@pytest.fixture
def returning(bench):
    """Writes a `load` that ends in an expression, and returns the settings that name it."""

    def write(expression, before=""):
        code = f"{START}\n{textwrap.dedent(before)}\ndef load():\n    return {expression}\n"
        (bench.root / "mine.py").write_text(code)
        loading.forget()
        return {"name": "mine.py:load"}

    return write


@pytest.fixture
def saved(bench):
    def save(write=np.savez, **changes):
        arrays = {"x_train": X, "y_train": Y, "x_test": X, "y_test": Y} | changes
        write(bench.root / "d.npz", **{k: v for k, v in arrays.items() if v is not None})
        return {"name": "d.npz"}

    return save


FORMS = {
    "arrays": "(x, y)",
    "lists": "[list(x), y.tolist()]",
    "channels first": "(x.transpose(0, 3, 1, 2), y[:, None])",
    "wide integers": "(x.astype(int), y.astype(float))",
    "floats": "(x / 255, y)",
    "half precision": "((x / 255).astype(np.float16), y)",
    "a list of pairs": "list(zip(x, y))",
    "PIL": "Items(Image.fromarray)",
    "opaque PIL": "Items(lambda image: Image.fromarray(image).convert('RGBA'))",
    "ToTensor": "Items(__import__('torchvision').transforms.ToTensor())",
    "a DataFrame": "(x, __import__('pandas').DataFrame({'label': y}))",
    "tensors": "(t := __import__('torch')).utils.data.TensorDataset(t.tensor(x), t.tensor(y))",
}


@pytest.mark.parametrize("side", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_pixels_and_the_same_key(bench, returning, saved, side):
    spec = returning(f"both({side})")
    data = bench.prepare(**spec, sides=(6, 6))
    assert np.array_equal(data.train_images, X.transpose(0, 3, 1, 2))
    assert (data.test_labels.tolist(), data.classes) == (Y.tolist(), ["0", "1", "2"])
    assert bench.identify(**spec) == bench.identify(**saved())


def test_medmnists_names_are_read_with_the_validation_split(bench, saved):
    grey, labels = X[..., 0], Y[:, None]
    arrays = dict.fromkeys(("x_train", "y_train", "x_test", "y_test")) | {"notes": Y}
    for side, part in {"train": slice(6), "val": slice(6, 9), "test": slice(9, 12)}.items():
        arrays |= {f"{side}_images": np.asfortranarray(grey[part]), f"{side}_labels": labels[part]}
    spec = saved(np.savez_compressed, **arrays)
    data = bench.prepare(**spec, sides=(6, 6))
    assert np.array_equal(data.train_images[:, 0], grey[:9])
    assert data.validation.tolist() == [False] * 6 + [True] * 3
    assert bench.summary(**spec).passed_over == {"arrays with no role (notes)": 1}


def test_classes_keep_their_order_and_groups_and_sites_are_read(bench, returning):
    spec = returning(
        "both((x, y), classes=['owl', 'cat', 'dog'], train_groups=np.arange(12) // 4,"
        " train_sites=['Wien', 'Graz'] * 6, test_sites=['Graz'] * 12)"
    )
    data = bench.prepare(**spec)
    assert (data.classes, data.train_labels.tolist()) == (["owl", "cat", "dog"], Y.tolist())
    assert data.groups.tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert (data.site_names, data.sites.tolist()) == (["Graz", "Wien"], [1, 0] * 6)


def test_classes_may_be_the_labels_own_numbers(bench, saved):
    spec = saved(y_train=Y + 1, y_test=Y + 1, classes=[1, 2, 3])
    assert bench.summary(**spec).classes == "1 (8), 2 (8), 3 (8)"


def test_data_sets_that_number_their_classes_otherwise_are_refused(bench, returning):
    sides = "train, test = Items(abs), Items(abs)\ntrain.classes, test.classes = 'abc', 'ac'"
    assert "different `classes`" in bench.refusal(
        **returning("dict(train=train, test=test)", sides)
    )


def test_a_label_of_minus_one_is_asked_about(bench, saved):
    spec = saved(y_train=np.r_[Y[:-1], -1], classes=["a", "b", "c"])
    unlabelled, _ = bench.answers(**spec)
    assert bench.prepare(**spec, **unlabelled).train_labels.tolist() == [*Y[:-1], -1]


def test_a_subset_keeps_each_image_with_its_label(bench, saved):
    data = bench.prepare(**saved(), max_train=5, sides=(6, 6))
    positions = [X.tolist().index(image.transpose(1, 2, 0).tolist()) for image in data.train_images]
    assert (len(positions), data.train_labels.tolist()) == (5, Y[positions].tolist())


def test_the_key_follows_the_arrays_and_not_the_code(bench, returning):
    before = bench.identify(**returning("both((x, y))"))
    assert bench.identify(**returning("both((x + 0, y))", "unused = 1")) == before
    assert bench.identify(**returning("both((x, y))", "x[11, 5, 5, 2] ^= 1")) != before
    assert bench.identify(**returning("both((x, y))", "y[11] = 0")) != before
    spec = returning(
        "both((np.load(Path(__file__).with_name('x.npy')), y))", "from pathlib import *"
    )
    np.save(bench.root / "x.npy", X)
    assert bench.identify(**spec) == before
    np.save(bench.root / "x.npy", X[::-1])
    assert bench.identify(**spec) != before


FLIP = "lambda image: image[:, ::np.random.choice([1, -1])]"
REFUSED = {
    "a random transform": (f"both(Items({FLIP}))", "random transforms"),
    "one that is seeded": (f"np.random.seed(0) or both(Items({FLIP}))", "each time it is read"),
    "a shuffle": ("both((np.random.permutation(x), y))", "in a second call"),
    "a draw on import": ("both((drawn, y))", "in a second call"),
    "Normalize": ("both((x / 128 - 1, y))", "leave out `Normalize`"),
    "floats up to 255": ("both((x / 1, y))", "Divide by 255"),
    "floats divided twice": ("both((x / 255 / 255, y))", "divided by 255 twice"),
    "not a number": ("both((x * np.nan, y))", "nan"),
    "large integers": ("both((x.astype(int) + 300, y))", "0 to 255"),
    "flattened": ("both((x.reshape(12, -1), y))", "train[0]: its image has the shape (108,)"),
    "volumes": ("both((np.zeros((12, 6, 6, 6), np.uint8), y))", "(6, 6, 6)"),
    "paths": ("both((['a.png'] * 12, y))", "its image is a str"),
    "swapped": ("both((y, x))", "its image has the shape ()"),
    "one-hot": ("both((x, np.eye(3)[y]))", "argmax"),
    "regression": ("both((x, y + 0.5))", "0.5 is neither"),
    "too few labels": ("both((x, y[1:]))", "12 images, but 11 labels"),
    "rows of a table": ("both([{'image': x[0], 'label': 0}] * 3)", "not a pair"),
    "a generator": ("both(zip(x, y))", "has a length"),
    "no images": ("both((x[:0], y[:0]))", "no images"),
    "a tuple": ("(x, y), (x, y)", "not a dict"),
    "no test set": ("{'train': (x, y)}", "no `test`"),
    "a misspelling": ("both((x, y), valid=(x, y))", "Did you mean 'val'"),
    "too few classes": ("both((x, y), classes=['a', 'b'])", "none of the 2 `classes`"),
    "a class twice": ("both((x, y), classes=['a', 'b', 'a'])", "a name of its own"),
    "too few groups": ("both((x, y), train_groups=[1])", "1 values, for 12 images"),
    "shared groups": ("both((x, y), train_groups=y, test_groups=y)", "Groups in both"),
    "an error": ("1 / 0", "mine.py, line 20: ZeroDivisionError"),
    "an error in an item": ("both(Items(lambda image: {}[0]))", "train[0]: "),
    "an exit": ("__import__('sys').exit(3)", "SystemExit"),
}


@pytest.mark.parametrize(("expression", "said"), REFUSED.values(), ids=REFUSED)
def test_a_wrong_function_is_refused_with_the_cause(bench, returning, expression, said):
    message = bench.refusal(**returning(expression, "drawn = np.random.permutation(x)"))
    assert message.startswith("dataset: mine.py:load: ")
    assert said in message


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


@pytest.mark.parametrize("name", ["x_train", "y_test", "classes"])
def test_nothing_is_unpickled(bench, saved, name):
    sprung = bench.root / "sprung"
    assert "pickled" in bench.refusal(**saved(**{name: np.array([Trap(str(sprung))] * 12)}))
    assert not sprung.exists()


def test_a_wrong_npz_is_refused_with_the_cause(bench, saved):
    assert "No such file" in bench.refusal(name="d.npz")
    assert "x_test and y_test. It has: x_train" in bench.refusal(**saved(y_test=None))
    spec, path = saved(), bench.root / "d.npz"
    whole = path.read_bytes()
    path.write_bytes(whole[:300] + bytes([whole[300] ^ 1]) + whole[301:])
    assert "CRC" in bench.refusal(**spec)
    path.write_bytes(whole[:300])
    assert "cannot be read as an .npz" in bench.refusal(**spec)


@pytest.mark.parametrize(
    ("typed", "said"), [("mine.py", "mine.py:load"), ("d.npy", "an .npz file")]
)
def test_a_near_miss_is_told_the_form(typed, said):
    with pytest.raises(ValueError, match=said):
        DataSpec.model_validate(typed)


def test_no_array_of_images_is_held_whole(bench, saved):
    images = np.random.default_rng(0).integers(0, 256, (120, 400, 400), np.uint8)
    bench.prepare(**saved())  # which imports all that is needed
    spec = saved(x_train=images, y_train=np.arange(120) % 3)
    tracemalloc.start()
    bench.prepare(**spec)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < images.nbytes / 2
