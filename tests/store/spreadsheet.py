"""What users do to rounds.csv in a spreadsheet."""

import pandas as pd


def resaved(change):
    def harm(path):
        change(pd.read_csv(path, dtype={"key": str})).to_csv(path, index=False)

    return harm


def with_cell(accuracy):
    def change(rounds):
        rounds.loc[2, "accuracy"] = accuracy
        return rounds

    return resaved(change)


def with_semicolons(path):
    path.write_text(path.read_text().replace(",", ";").replace(".", ","), "utf-8-sig")


def as_excel_saves(path):
    path.write_text(path.read_text() + "\n", "utf-8-sig", newline="\r\n")


HARMLESS = {
    "sorted": resaved(lambda rounds: rounds.sort_values(["accuracy", "round"], ascending=False)),
    "saved by Excel": as_excel_saves,
}
"""These keep every number."""
HARMFUL = {
    "a likely cell": with_cell(0.995),
    "an impossible cell": with_cell(1.7),
    "one method filtered out": resaved(lambda rounds: rounds[rounds["method"] != "powd"]),
    "semicolons": with_semicolons,
}
HARMS = HARMLESS | HARMFUL
