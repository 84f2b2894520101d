"""Layouts and names that would let a model score without learning, and their harmless twins."""

import io
from hashlib import md5
from itertools import product

import numpy as np
import pytest
from PIL import Image

from fedrepro.data import catalog
from fedrepro.data.image_files.groups.agreement import agreement
from fedrepro.data.readers import idx
from fedrepro.data.spec import DataSpec

OWN = {"images": "scans", "table": "t.csv"}
PATIENTS, SLICES = 24, 5


def save_table(bench, **columns):
    """Each row's image has the row's number for its shade."""
    count = len(next(iter(columns.values())))
    bench.images(*(f"scans/x{number}.png" for number in range(count)))
    columns = {"file": [f"x{number}" for number in range(count)], **columns}
    rows = [columns, *zip(*columns.values(), strict=True)]
    text = "\n".join(",".join(map(str, row)) for row in rows)
    (bench.root / "t.csv").write_text(text, encoding="utf-8")


def patients_of(bench, data):
    train, _, test = bench.shades(data)
    return {shade // SLICES for shade in train}, {shade // SLICES for shade in test}


def by_patient(values):
    return np.repeat(values, SLICES).tolist()


@pytest.fixture
def labels():
    return by_patient(np.random.default_rng(0).choice(["ill", "well"], PATIENTS))


def test_agreement_gives_each_value_one_vote():
    # The first value's one pair agrees, and one of the second's three does. The third is alone.
    values, labels = np.array([0, 0, 1, 1, 1, 2]), np.array([0, 0, 0, 0, 1, 1])
    assert agreement(values, labels) == pytest.approx((1 + 1 / 3) / 2)


@pytest.mark.parametrize("heading", ["RID", "eid", "AccessionNumber", "slide", "患者ID"])
def test_a_column_of_patients_is_known_by_its_cells(bench, labels, heading):
    ages = by_patient(np.random.default_rng(1).integers(40, 70, PATIENTS))
    save_table(bench, label=labels, age=ages, **{heading: by_patient(range(PATIENTS))})
    yes, no = bench.answers(**OWN)
    assert (yes, no) == ({"columns": {"group": heading}}, {"columns": {"group": None}})
    train, test = patients_of(bench, bench.prepare(**OWN, **yes))
    assert not train & test
    train, test = patients_of(bench, bench.prepare(**OWN, **no))
    assert train & test


def test_patients_whose_labels_vary_are_found_beside_a_cell_for_the_unknown(bench, labels):
    flipped = [{"ill": "well", "well": "ill"}[label] for label in labels]
    labels[::10] = flipped[::10]
    patients = by_patient(range(PATIENTS)) + ["unknown"] * 100
    save_table(bench, label=labels + ["ill", "well"] * 50, RID=patients)
    assert bench.answers(**OWN)[0] == {"columns": {"group": "RID"}}


@pytest.mark.parametrize("seed", range(10))
def test_columns_that_say_nothing_of_the_label_raise_no_question(bench, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=200)
    columns = {f"of_{count}": rng.integers(count, size=200) for count in (2, 9, 60, 150, 2000)}
    save_table(bench, label=labels, name=10 * labels, three_partition_label=labels % 3, **columns)
    assert bench.summary(**OWN).class_count == 4


def test_one_answer_settles_patients_and_their_lesions(bench, labels):
    lesions = [number // 2 + number // SLICES * 100 for number in range(len(labels))]
    save_table(bench, label=labels, lesion=lesions, person=by_patient(range(PATIENTS)))
    answers = bench.answers(**OWN)
    assert answers[:2] == [
        {"columns": {"group": "person"}},
        {"columns": {"group": "lesion", "ignore": ["person"]}},
    ]
    assert all(bench.summary(**OWN, **answer) for answer in answers)


def test_groups_may_stand_in_a_second_table(bench, labels):
    save_table(bench, label=labels)
    rows = [f"{number // SLICES};x{number}.png" for number in reversed(range(len(labels)))]
    (bench.root / "more.csv").write_text("\n".join(["lesion_id;image", *rows]))
    both = OWN | {"table": ["t.csv", "more.csv"]}
    yes, _ = bench.answers(**both)
    train, test = patients_of(bench, bench.prepare(**both, **yes))
    assert (len(train | test), train & test) == (PATIENTS, set())


def test_an_offered_line_keeps_what_was_stated(bench, labels):
    patients = by_patient(range(PATIENTS))
    sides = by_patient(["train", "train", "test"] * 8)
    save_table(bench, dx=labels, note=patients, RID=patients, part=sides)
    stated = {"label": "dx", "ignore": ["note"]}
    answers = bench.answers(**OWN, columns=stated)
    assert answers[0] == {"columns": stated | {"split": "part"}}
    assert answers[2] == {"columns": stated | {"group": "RID"}}
    joined = "\n    columns: {label: dx, ignore: [note], split: part, group: RID}"
    assert bench.refusal(**OWN, columns=stated).endswith(joined)


@pytest.mark.parametrize(
    "name",
    [
        "patient{patient:03d}_slice{slice}",
        "patient{patient}slice{slice}",
        "slice{slice}-{patient}",
        "SOB_B-14-{patient}-40-00{slice}",
        "{hashed}_{slice}",
        "1.3.6.1.4.1.14519.5.2.1.6279.6001.{patient}_{slice}",
        "case {within_class} ({slice})",
    ],
)
def test_patients_in_file_names_are_asked_about(bench, labels, name):
    for number, label in enumerate(labels):
        patient, within_class = number // SLICES, labels[:number].count(label) // SLICES
        parts = {"slice": number % SLICES, "hashed": md5(bytes([patient])).hexdigest()}
        stem = name.format(patient=patient, within_class=within_class, **parts)
        bench.image(f"scans/{label}/{stem}.png", number)
    yes, *_, no = bench.answers(images="scans")
    train, test = patients_of(bench, bench.prepare(images="scans", **yes))
    assert test and not train & test
    assert bench.prepare(images="scans", **no).groups is None


@pytest.mark.parametrize("split", ["", "{side}/"])
@pytest.mark.parametrize(
    "name",
    ["{label}.{all}", "IMG_{all:04d}", "{side}_{label}_{own}", "{side}_{own}", "{all}_{label}"],
)
def test_ordinary_file_names_raise_no_question(bench, name, split):
    cases = enumerate(product(("train", "test"), ("cat", "dog", "owl"), range(30)))
    path = f"scans/{split}{{label}}/{name}.png"
    bench.images(*(path.format(side=s, label=c, own=own, all=n) for n, (s, c, own) in cases))
    assert sum(bench.sizes(images="scans")) == 180


@pytest.mark.parametrize(
    "layout",
    ["{site}/{label}", "{side}/{site}/{label}", "{site}/{side}/{label}", "{site}/images/{label}"],
)
@pytest.mark.parametrize("classes", [["benign", "malignant"], list("abcdefg")])
def test_sites_above_classes_are_asked_about(bench, layout, classes):
    cases = list(product(("art", "photo", "sketch"), classes, ("train", "test"), range(2)))
    folders = (layout.format(site=site, label=label, side=side) for site, label, side, _ in cases)
    bench.images(*(f"scans/{folder}/{number}.png" for number, folder in enumerate(folders)))
    as_sites, _, pooled, swapped, *_ = bench.answers(images="scans")
    data = bench.prepare(images="scans", **as_sites)
    assert bench.classes_by_shade(data) == {shade: case[1] for shade, case in enumerate(cases)}
    sites = [cases[shade][0] for shade in bench.shades(data)[0]]
    assert [data.site_names[site] for site in data.sites] == sites
    data = bench.prepare(images="scans", **pooled)
    assert (data.classes, data.sites) == (classes, None)
    assert bench.prepare(images="scans", **swapped).site_names == classes


def test_patients_may_lie_above_the_classes(bench):
    cases = product(range(PATIENTS), enumerate("aabbb"))
    bench.images(*(f"scans/{patient}/{label}/{i}.png" for patient, (i, label) in cases))
    train, test = patients_of(bench, bench.prepare(images="scans", folders="group/class"))
    assert test and not train & test


def test_a_few_patients_in_file_names_are_asked_about(bench):
    bench.images(*(f"scans/{p % 2}/patient{p}_{i}.png" for p in range(6) for i in range(10)))
    assert bench.answers(images="scans")[0] == {"group_in_name": [1]}


def test_a_no_about_a_column_says_nothing_of_the_names(bench, labels):
    names = [f"patient{number // SLICES}_{number}.png" for number in range(len(labels))]
    bench.images(*(f"scans/{name}" for name in names))
    kinds = [f"{label}{number // 40}" for number, label in enumerate(labels)]
    rows = map(",".join, zip(names, labels, kinds, strict=True))
    (bench.root / "t.csv").write_text("\n".join(["file,label,kind", *rows]))
    kind, no_kind, by_name, _ = bench.answers(**OWN)
    assert bench.answers(**OWN, **no_kind)[0] == by_name
    for answer in (kind, no_kind):
        train, test = patients_of(bench, bench.prepare(**OWN, **answer, **by_name))
        assert not train & test


def test_a_finer_diagnosis_is_no_patient(bench):
    diagnoses = ["nevus", "melanoma", "keratosis", "carcinoma"] * 50
    save_table(bench, label=[0, 1] * 100, diagnosis=diagnoses)
    assert bench.summary(**OWN).class_count == 2


def test_patients_folders_on_both_sides_of_a_tables_split_are_asked_about(bench, labels):
    names = [f"p{number // SLICES}/x{number}.png" for number in range(len(labels))]
    bench.images(*(f"scans/{name}" for name in names))
    rows = map(",".join, zip(names, labels, ["train", "test"] * 60, strict=True))
    (bench.root / "t.csv").write_text("\n".join(["file,label,split", *rows]))
    [unrelated] = bench.answers(**OWN)
    assert bench.sizes(**OWN, **unrelated) == (60, 60)


@pytest.fixture(scope="module")
def clothes():
    spec = DataSpec(name="fashion-mnist-sample")
    images, _ = idx.read(spec, catalog.SAMPLE_FOLDER).train
    return [Image.fromarray(image[0]) for image in images[:200]]


def save_all(folder, images, suffix=".png", **options):
    """The labels mean nothing."""
    for number, image in enumerate(images):
        (folder / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        image.save(folder / "ab"[number % 2] / f"{number}{suffix}", **options)


@pytest.mark.parametrize(("quality", "side"), [(90, 28), (50, 28), (75, 300)])
def test_a_jpeg_copy_of_a_training_picture_is_a_copy(bench, clothes, quality, side):
    save_all(bench.root / "scans/train", clothes)
    copies = [image.resize((side, side)) for image in clothes[:40]]
    save_all(bench.root / "scans/test", copies, ".jpg", quality=quality)
    summary = bench.summary(images="scans")
    assert summary.passed_over == {"copies of a test or validation image": 40}
    assert (summary.train, summary.test) == (160, 40)


def test_a_drawn_split_keeps_near_copies_together(bench, clothes):
    save_all(bench.root / "scans", clothes)
    save_all(bench.root / "scans", clothes, " - Copy.jpg")
    data = bench.prepare(images="scans", sides=(28, 28))
    train, test = (
        side.reshape(len(side), -1) / 1 for side in (data.train_images, data.test_images)
    )
    assert (len(train), len(test)) == (320, 80)
    assert min(np.abs(train - image).mean(axis=1).min() for image in test) > 8


def test_look_alikes_are_no_copies(bench):
    noise = np.random.default_rng(0).integers(0, 8, (60, 32, 32), np.uint8)
    noise[:, :16] += 200
    save_all(bench.root / "scans", map(Image.fromarray, noise))
    assert bench.summary(images="scans").copies == ""


def test_arrays_keep_their_copies_and_count_them(bench, clothes):
    def compressed(image):
        image.save(file := io.BytesIO(), "JPEG")
        return Image.open(file)

    test = np.stack([compressed(image) for image in clothes[:10]])
    labels = np.arange(200) % 2
    np.savez(bench.root / "d.npz", x_train=clothes, y_train=labels, x_test=test, y_test=labels[:10])
    summary = bench.summary(arrays="d.npz")
    assert (summary.train, summary.test) == (200, 10)
    assert summary.in_words()["Copies"].endswith("kept, though tested on: 10")
