"""Tells our own words in `fedrepro run …` from those that are passed on to Snakemake."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from fedrepro.errors import InputError
from fedrepro.paths import SCALES

OUR_FLAGS = {"-h", "--help", "--slurm"}
OUR_OPTIONS_WITH_VALUES = {"--only", "--data-dir", "--reuse", "--config"}
OUR_OPTIONS = OUR_FLAGS | OUR_OPTIONS_WITH_VALUES
TARGET_RULES = ("all", "fetch", "train", "collect", "tables", "figures", "report")
"""These rules have no wildcards, and so can be asked for by name."""


class CommandLine(NamedTuple):
    """A command line's words are of three kinds."""

    ours: list[str]
    """Our own words are the command, the configuration and our options."""
    targets: list[str]
    """The targets are the files or rules that Snakemake is to make."""
    snakemake_options: list[str]


def separated(words: list[str]) -> CommandLine:
    """Sort the words, so that no value of a Snakemake option passes for our configuration."""
    line = CommandLine(ours=[words[0]], targets=[], snakemake_options=[])
    owner = line.ours  # the list that got the last option, and so gets that option's values
    option = ""
    config = ""
    for previous, word in pairwise(words):
        if word.startswith("--configfile"):
            raise InputError("Name the configuration without --configfile: fedrepro run FILE")
        if word.startswith("-"):
            option = word.partition("=")[0]
            owner = line.ours if option in OUR_OPTIONS else line.snakemake_options
            owner.append(word)
            continue

        # Our --config, and many of Snakemake's options, take any number of values.
        is_config = looks_like_a_config(word) and not is_setting(word)
        is_snakemakes = owner is line.snakemake_options and not is_config
        is_further_setting = option == "--config" and is_setting(word)
        if is_snakemakes or is_further_setting or takes_value(previous):
            owner.append(word)
        elif is_further_value(word, option):
            raise InputError(f"{option} takes one value. For another, repeat it: {option} {word}")
        elif config or ("results/" in word and not is_config):
            check_target(word, config)
            line.targets.append(word)
        else:
            line.ours.append(word)
            config = word
    return line


def is_further_value(word: str, option: str) -> bool:
    """Return whether a word after the value of this option makes sense only as a second one."""
    if looks_like_a_config(word) or word in TARGET_RULES:
        return False
    if option == "--reuse":
        return Path(word).is_dir()
    return option == "--only" and "/" not in word and not Path(word).is_file()


def check_target(word: str, config: str) -> None:
    """Refuse a word that no rule could make."""
    if looks_like_a_config(word):
        raise InputError(
            f"Name one configuration, and not both {config} and {word}. "
            "To run several, list them under `studies_of` in one file."
        )
    is_a_path_to_make = "/" in word and not Path(word).is_dir()
    if not (is_a_path_to_make or word in TARGET_RULES):
        raise InputError(
            f"'{word}' is no target. Name a file under results/, "
            f"or one of the rules {', '.join(TARGET_RULES)}."
        )


def with_settings_bound(words: list[str]) -> list[str]:
    """Give each KEY=VALUE a --config of its own, so that the option takes no other word."""
    bound = words[:1]
    for word in words[1:]:
        if is_setting(word) and bound[-1] == "--config":
            bound[-1] = f"--config={word}"
        elif is_setting(word) and bound[-1].startswith("--config="):
            bound.append(f"--config={word}")
        else:
            bound.append(word)
    return bound


def is_setting(word: str) -> bool:
    return "=" in word and not word.startswith("-")


def looks_like_a_config(word: str) -> bool:
    return word.lower() in SCALES or word.endswith((".yaml", ".yml"))


def takes_value(word: str) -> bool:
    """Return whether a word is an option, ours or Snakemake's, that a value must follow."""
    if word in OUR_OPTIONS_WITH_VALUES:
        return True
    if word in OUR_FLAGS or not word.startswith("-"):
        return False
    from fedrepro.runner.child import option_needs_value  # which imports Snakemake, and is slow

    return option_needs_value(word)
