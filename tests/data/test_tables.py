from pathlib import Path

import pytest

OWN = {"images": "scans", "table": "t.csv"}
CLEAN = "file,label\n0.png,cat\n1.png,cat\n2.png,cat\n3.png,dog\n4.png,dog\n5.png,\n"
CLASSES = {0: "cat", 1: "cat", 2: "cat", 3: "dog", 4: "dog", 5: None}
ONE_HOT = "file,dog,cat\n0,0,1\n1,0,1\n2,0,1\n3,1,0\n4,1,0\n5,,\n"


@pytest.fixture
def save(bench):
    """Write the table, beside six images whose shades are their numbers."""
    for i in range(6):
        bench.image(f"scans/part/{i}.png", i)
    return lambda text, encoding="utf-8": (bench.root / "t.csv").write_bytes(text.encode(encoding))


def with_column(heading, cells, table=CLEAN):
    pairs = zip(table.splitlines(), [heading, *cells], strict=True)
    return "".join(f"{row},{cell}\n" for row, cell in pairs)


AS_SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "letter case": CLEAN.replace("file,label", "File,LABEL").replace(".png", ".PNG"),
    "stray spaces": CLEAN.replace(",", " ,  ").replace("\n", " \n "),
    "empty rows": CLEAN.replace("\n", "\n\n,\n"),
    "a title": "Scans, spring; final\n\n" + CLEAN.replace(",", ";"),
    "quotes": '"' + CLEAN.replace(",", '";"').replace("\n", '"\n"')[:-1],
    "rows reversed": "\n".join(["file,label", *CLEAN.splitlines()[:0:-1]]),
    "other headings": CLEAN.replace("file,label", "id_code,diagnosis"),
    "other headings, and a title": "Scans,,\n" + with_column("", "uvwxyz").replace("file", "id"),
    "a top folder too many": CLEAN.replace("\n", "\nrelease-1.0/part/", 6),
    "no extensions": CLEAN.replace(".png", ""),
    "windows paths": CLEAN.replace("\n", "\n.\\scans\\part\\", 6),
    "other columns": with_column("notes", ['"a, b\nc"'] * 6),
    "one-hot": ONE_HOT,
    "one-hot from a spreadsheet": "\ufeff" + ONE_HOT.replace(",", ";").replace("\n", "\r\n"),
    "one-hot reordered": "cat,file,dog\n1,0,0\n1,1,0\n1,2,0\n0,3,1\n0,4,1\n,5,\n",
    "one-hot floats": ONE_HOT.replace(",1", ",1.000e+00").replace(",0", ",0E-01"),
}


@pytest.mark.parametrize("text", AS_SAVED.values(), ids=AS_SAVED)
def test_a_table_as_people_save_it_gives_the_clean_result(bench, save, text):
    save(CLEAN)
    identity, checksum = bench.identify(**OWN), bench.prepare(**OWN).checksum
    save(text)
    data = bench.prepare(**OWN)
    assert bench.classes_by_shade(data) == CLASSES
    assert (bench.identify(**OWN), data.checksum) == (identity, checksum)


REFUSED = {
    "empty": ("", "no header"),
    "header alone": ("file,label\n", "names no image"),
    "no file column": ("image,label\nx,cat\ny,dog\n", "No column of t.csv names an image"),
    "no label column": ("file,labels\n0,a\n1,b\n2,c\n", "Did you mean 'labels'"),
    "no header": (CLEAN.partition("\n")[2], "has no header"),
    "one image twice": (CLEAN + "0.png,cat\n", "part/0.png: lines [2, 8]"),
    "two label columns": (with_column("Label", "abcdef"), "several columns named 'label'"),
    "two spellings": (CLEAN.replace("1.png,cat", "1.png,Cat"), "['Cat', 'cat']"),
    "a word for nothing": (CLEAN.replace("5.png,", "5.png,NA"), "unlabelled: [NA]"),
    "a row cut short": (CLEAN.replace("2.png,cat", "2.png"), "line 4"),
    "a comma unquoted": (CLEAN.replace("2.png,cat", "2.png,cat,tabby"), "line 4"),
    "a quote left open": (with_column("notes", ["", '"a', "", "", "", ""]), "line 3"),
    "a control character": (CLEAN.replace("2.png,cat", "2.png,c\tat"), "line 4"),
    "two classes at once": (ONE_HOT.replace("3,1,0", "3,1,1"), "line 5"),
    "a slip in one-hot": (ONE_HOT.replace("3,1,0", "3,2,0"), "line 5: {'dog': '2'}"),
    "a one deleted": (ONE_HOT.replace("3,1,0", "3,,0"), "line 5"),
    "a class marked otherwise": (with_column("owl", [*[""] * 5, "x"], ONE_HOT), "owl"),
    "a third split": (with_column("split", ["train"] * 4 + ["test", "spare"]), "line 7: 'spare'"),
    "an unlabelled test image": (with_column("split", ["train"] * 5 + ["test"]), "part/5.png"),
    "a site left out": (with_column("site", [*"aaaaa", ""]), "need a site"),
    "a group on both sides": (
        with_column("group", "pqqrst", with_column("split", ["train", "test"] + ["train"] * 4)),
        "Groups in both",
    ),
}


@pytest.mark.parametrize(("text", "said"), REFUSED.values(), ids=REFUSED)
def test_a_doubtful_table_is_refused_with_the_cause(bench, save, text, said):
    save(text)
    assert said in bench.refusal(**OWN)


def test_a_table_that_is_absent_or_not_utf8_is_refused(bench, save):
    assert "dataset.table" in bench.refusal(**OWN)
    save(CLEAN, "utf-16")
    assert "CSV UTF-8" in bench.refusal(**OWN)


def test_missing_repeated_ambiguous_and_corrupt_images_are_named_together(bench, save):
    (bench.root / "scans/broken.jpg").write_bytes(b"\xff\xd8 no more")
    bench.image("scans/other/4.png")
    save(CLEAN + "lost.png,cat\n../t.csv,cat\npart/1,dog\nbroken.jpg,dog\n")
    message = bench.refusal(**OWN)
    for said in ("'lost.png'", "'../t.csv'", "part/1.png: lines [3, 10]", "broken.jpg", "other/4"):
        assert said in message


def test_a_long_list_of_missing_images_goes_to_a_file_and_may_be_skipped(bench, save):
    save(CLEAN + "".join(f"lost-{i},cat\n" for i in range(50)))
    message = bench.refusal(**OWN)
    assert "and 30 more" in message
    assert "lost-49" not in message
    assert Path(message.split("whole list is in ")[1]).read_text().count("lost-") == 50
    assert bench.classes_by_shade(bench.prepare(**OWN, missing_images="skip")) == CLASSES


@pytest.mark.parametrize("seed", range(5))
def test_no_lesion_is_on_both_sides(bench, save, seed):
    rows = [f"{i},{'nv' if i < 4 else 'mel'},L{i // 2}" for i in range(6)]
    save("\n".join(["id,dx,lesion", *rows]))
    columns = {"file": "id", "label": "dx", "group": "lesion"}
    data = bench.prepare(**OWN, columns=columns, split_seed=seed)
    assert data.test_images[:, 0, 0, 0].tolist() in ([0, 1], [2, 3])
    assert data.groups.tolist() == [0, 0, 1, 1]


def test_the_unlabelled_images_of_a_test_group_are_not_trained_on(bench, save):
    save("file,label,group\n0,a,p\n1,,p\n2,a,q\n3,,q\n4,b,r\n5,,\n")
    data = bench.prepare(**OWN)
    sides = [images[:, 0, 0, 0].tolist() for images in (data.train_images, data.test_images)]
    assert sides in ([[0, 1, 4, 5], [2]], [[2, 3, 4, 5], [0]])


def test_a_given_split_and_sites_are_kept(bench, save):
    split = with_column("split", ["Train", "test", "train", "train", "TEST", "training"])
    save(with_column("site", ["Wien", "", "Graz", "Wien", "Linz", "Graz"], split))
    data = bench.prepare(**OWN)
    assert data.train_images[:, 0, 0, 0].tolist() == [0, 2, 3, 5]
    assert data.train_labels.tolist() == [0, 0, 1, -1]
    assert (data.site_names, data.sites.tolist()) == (["Graz", "Wien"], [1, 0, 1, 0])


def test_other_columns_may_stand_beside_one_hot_ones(bench, save):
    save(with_column("age", [1, 30, 40, 50, 60, 70], ONE_HOT.replace("5,,", "5,1,0")))
    assert bench.classes_by_shade(bench.prepare(**OWN)) == CLASSES | {5: "dog"}


def test_one_hot_columns_can_be_listed(bench, save):
    save(with_column("smoker", "101010", ONE_HOT))
    assert "columns: {label: [" in bench.refusal(**OWN)
    data = bench.prepare(**OWN, columns={"label": ["cat", "dog"]})
    assert bench.classes_by_shade(data) == CLASSES


def test_odd_labels_stay_as_typed_and_change_the_identity(bench, save):
    save(CLEAN)
    clean = bench.identify(**OWN)
    save(CLEAN.replace("cat", "a_b & <i>50%</i>").replace("dog", "=1+1"))
    assert bench.prepare(**OWN).classes == ["=1+1", "a_b & <i>50%</i>"]
    assert bench.identify(**OWN) != clean


@pytest.mark.parametrize(
    "word",
    [
        "-1",
        "−1.0",
        "None",
        "unlabeled",
        "Un-Labelled",
        "unknown",
        "-",
        "N.A.",
        "#N/A",
        "no label",
        "unlabelled_set",
        "Unknown class",
        "(blank)",
        "\u200b",
    ],
)
def test_a_label_that_may_mean_none_is_asked_about(bench, save, word):
    save(CLEAN.replace("5.png,", f"5.png,{word}"))
    unlabelled, a_class = bench.answers(**OWN)
    assert bench.classes_by_shade(bench.prepare(**OWN, **unlabelled)) == CLASSES
    assert bench.classes_by_shade(bench.prepare(**OWN, **a_class)) == CLASSES | {5: word}


def test_the_classes_minus_one_and_one_are_plain(bench, save):
    save(CLEAN.replace("cat", "-1").replace("dog", "1"))
    assert bench.prepare(**OWN).classes == ["-1", "1"]


@pytest.mark.parametrize(
    "cell", ["#REF!", "#DIV/0!", "#NAME?", "cat\u200b", "\ufeffcat", "<b>cat</b>", "&#99;at"]
)
def test_an_error_or_a_hidden_spelling_is_no_new_class(bench, save, cell):
    save(CLEAN.replace("2.png,cat", f"2.png,{cell}"))
    assert repr(cell)[1:-1] in bench.refusal(**OWN)


def test_rows_of_zeros_are_asked_about(bench, save):
    save(ONE_HOT.replace("5,,", "5,0,0"))
    unlabelled, a_class = bench.answers(**OWN)
    assert bench.classes_by_shade(bench.prepare(**OWN, **unlabelled)) == CLASSES
    assert bench.classes_by_shade(bench.prepare(**OWN, **a_class)) == CLASSES | {5: "other"}


@pytest.mark.parametrize("heading", ["diagnosis", "lesion"])
def test_sex_is_not_taken_for_the_label(bench, save, heading):
    rows = [f"{i},{'cat' if i < 3 else 'dog'},{i % 2},{1 - i % 2}" for i in range(6)]
    save("\n".join([f"file,{heading},male,female", *rows]))
    answers = [{"columns": each["columns"] | {"group": None}} for each in bench.answers(**OWN)[:2]]
    found = [bench.prepare(**OWN, **answer).classes for answer in answers]
    assert found == [["cat", "dog"], ["female", "male"]]


@pytest.mark.parametrize("cell", ["cat|owl", '"cat, dog"', "cat dog", "dog+cat", "cat;owl"])
def test_several_labels_in_a_cell_are_asked_about(bench, save, cell):
    save(CLEAN.replace("5.png,", f"5.png,{cell}"))
    skip, classes = bench.answers(**OWN)
    assert bench.summary(**OWN, **skip).passed_over == {"images with several labels": 1}
    assert cell.strip('"') in bench.prepare(**OWN, **classes).classes


@pytest.mark.parametrize("heading", ["patient", "RID"])
def test_a_column_of_patients_is_asked_about(bench, save, heading):
    save(with_column(heading, "ppqrst"))
    group, none = bench.answers(**OWN)
    for seed in range(5):
        train, _, test = bench.shades(bench.prepare(**OWN, **group, split_seed=seed))
        assert {0, 1} <= set(train) or {0, 1} <= set(test)
    assert bench.prepare(**OWN, **none).groups is None


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("patient_age", "445566"),
        ("lesion_type", "aaabbb"),
        ("lowercase", "aaabbb"),
        ("patient", "pqrstu"),
    ],
)
def test_other_columns_are_passed_over_and_shown(bench, save, heading, cells):
    save(with_column(heading, cells))
    assert bench.summary(**OWN).passed_over == {f"columns with no role ({heading})": 1}


def test_a_patient_with_several_lesions_is_asked_about(bench, save):
    save(with_column("patient", "ppqrst", with_column("group", "abcdef")))
    assert bench.answers(**OWN) == [
        {"columns": {"group": "patient"}},
        {"columns": {"ignore": ["patient"]}},
    ]
    assert bench.sizes(**OWN, columns={"ignore": ["patient"]}) == (4, 2)


SIDES = ["train", "train", "test", "train", "test", "train"]


def test_patients_that_a_given_split_keeps_apart_need_no_setting(bench, save):
    save(with_column("patient", "ppqrst", with_column("split", SIDES)))
    assert bench.prepare(**OWN).groups.tolist() == [0, 0, 1, 2]
    save(with_column("patient", "pqqrst", with_column("split", SIDES)))
    assert bench.answers(**OWN)[0] == {"columns": {"group": "patient", "split": None}}


@pytest.mark.parametrize("heading", ["set", "partition", "Usage"])
def test_a_column_that_says_train_and_test_is_asked_about(bench, save, heading):
    save(with_column(heading, [side.replace("train", "Training set") for side in SIDES]))
    split, none = bench.answers(**OWN)
    assert bench.shades(bench.prepare(**OWN, **split)) == [[0, 1, 3, 5], [], [2, 4]]
    assert bench.summary(**OWN, **none).split.startswith("drawn")


def test_a_split_said_in_another_way_is_not_passed_over(bench, save):
    save(with_column("is_test", "001010"))
    assert bench.answers(**OWN) == [{"columns": {"split": None}}]
    save(CLEAN)
    (bench.root / "scans/test").mkdir()
    (bench.root / "scans/part/2.png").rename(bench.root / "scans/test/2.png")
    (bench.root / "scans/part").rename(bench.root / "scans/train")
    assert bench.answers(**OWN) == [{"columns": {"split": None}}]


def test_val_in_the_split_column_is_the_validation_split(bench, save):
    save(with_column("split", ["train", "val", *SIDES[2:]]))
    assert bench.shades(bench.prepare(**OWN)) == [[0, 3, 5], [1], [2, 4]]


def test_all_questions_come_in_one_message(bench, save):
    table = CLEAN.replace("5.png,", "5.png,none").replace("4.png,dog", "4.png,cat|dog")
    save(with_column("patient", "ppqrst", with_column("set", SIDES, table)))
    asked = [next(iter(each.get("columns", each))) for each in bench.answers(**OWN)[::2]]
    assert sorted(asked) == ["group", "multi_label", "split", "unlabelled"]


@pytest.mark.parametrize(
    "setting",
    [
        {"unlabelled": "owl"},
        {"zeros": "owl"},
        {"multi_label": "skip"},
        {"ignore": "*.gif"},
        {"test_share": 0.2},
        {"split_seed": 1},
    ],
    ids=lambda setting: next(iter(setting)),
)
def test_a_setting_that_has_no_effect_on_this_data_is_refused(bench, save, setting):
    save(with_column("split", SIDES))
    assert f"Leave them out (1):\n    {next(iter(setting))}: " in bench.refusal(**OWN, **setting)


def test_a_site_column_can_be_turned_off(bench, save):
    save(with_column("site", "aabbcc"))
    assert bench.summary(**OWN).sites.keys() <= set("abc")
    assert bench.prepare(**OWN, columns={"site": None}).sites is None


@pytest.mark.parametrize("way", ["again/", "../door/part/", "{root}/door/part/", "door/again/"])
def test_paths_may_lead_through_linked_folders(bench, save, way):
    (bench.root / "scans/again").symlink_to("part")
    (bench.root / "door").symlink_to("scans")
    save(CLEAN.replace("\n", "\n" + way.format(root=bench.root), 6))
    assert bench.classes_by_shade(bench.prepare(images="door", table="t.csv")) == CLASSES


@pytest.mark.parametrize(
    ("heading", "train", "test"),
    [
        ("Usage", "Training", "PublicTest"),
        ("x", "train", "holdout"),
        ("is_test", "no", "yes"),
        ("partition", 0, 2),
    ],
)
def test_a_split_in_other_words_is_asked_about(bench, save, heading, train, test):
    save(with_column(heading, [train if side == "train" else test for side in SIDES]))
    assert bench.answers(**OWN) == [{"columns": {"split": None}}]


def test_a_tables_images_in_many_subfolders_are_asked_about(bench):
    names = [
        f"{label}/{label}{patient}/{i}.png"
        for label in "ab"
        for patient in range(5)
        for i in (1, 2)
    ]
    bench.images(*(f"scans/{name}" for name in names))
    (bench.root / "t.csv").write_text("\n".join(["file,label", *(f"{n},{n[0]}" for n in names)]))
    groups, none = bench.answers(**OWN)
    train, _, test = bench.shades(bench.prepare(**OWN, **groups))
    assert not {shade // 2 for shade in train} & {shade // 2 for shade in test}
    assert bench.prepare(**OWN, **none).groups is None


def test_an_image_with_a_row_for_each_of_two_labels_is_asked_about(bench, save):
    save(CLEAN + "0.png,dog\n")
    assert "part/0.png: lines [2, 8]" in bench.refusal(**OWN)
    skip, classes = bench.answers(**OWN)
    assert 0 not in bench.classes_by_shade(bench.prepare(**OWN, **skip))
    assert bench.classes_by_shade(bench.prepare(**OWN, **classes)) == CLASSES | {0: "cat|dog"}


def test_one_hot_rows_with_two_ones_can_be_skipped(bench, save):
    save(ONE_HOT.replace("0,0,1", "0,1,1"))
    assert "multi_label: skip" in bench.refusal(**OWN)
    assert 0 not in bench.classes_by_shade(bench.prepare(**OWN, multi_label="skip"))


def test_a_comma_in_a_name_is_no_list_of_labels(bench, save):
    names = {"cat": "Pepper,_bell___healthy", "dog": "Pepper,_bell___spot"}
    save(CLEAN.replace("cat", f'"{names["cat"]}"').replace("dog", f'"{names["dog"]}"'))
    assert bench.prepare(**OWN).classes == list(names.values())
    assert bench.identify(**OWN, multi_label="classes") == bench.identify(**OWN)


def test_paths_into_another_folder_that_exists_are_not_cut_to_fit(bench, save):
    (bench.root / "others/part").mkdir(parents=True)
    save(CLEAN.replace("\n", "\nothers/part/", 6))
    assert "not in the folder" in bench.refusal(**OWN)


def test_of_two_columns_of_images_the_user_chooses(bench, save):
    save("image,twin,label\n0.png,3.png,a\n1.png,4.png,a\n2.png,5.png,b\n")
    first, second = bench.answers(**OWN)
    assert bench.classes_by_shade(bench.prepare(**OWN, **first)) == {0: "a", 1: "a", 2: "b"}
    assert bench.classes_by_shade(bench.prepare(**OWN, **second)) == {3: "a", 4: "a", 5: "b"}


def test_a_row_number_is_not_taken_for_the_image(bench, save):
    rows = [f"{5 - shade},{row}" for shade, row in enumerate(CLEAN.splitlines()[1:])]
    save("\n".join([",path,label", *rows]))
    assert bench.classes_by_shade(bench.prepare(**OWN)) == CLASSES


def test_one_message_settles_a_table_with_no_usual_heading(bench, save):
    table = CLEAN.replace("file,label", "Image Index,Finding Labels").replace("5.png,", "5,a|b")
    save(with_column("view", "xyxyxy", with_column("who", "ppqrst", table)))
    label, _, skip, _, group, _ = bench.answers(**OWN)
    data = bench.prepare(**OWN, **skip, columns=label["columns"] | group["columns"])
    assert data.classes == ["cat", "dog"]
