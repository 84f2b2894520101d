"""Tells our own words in `fedrepro run …` from those that are passed on to Snakemake."""

from itertools import pairwise
from typing import NamedTuple

from fedrepro.errors import InputError
from fedrepro.paths import SCALES

OUR_FLAGS = {"-h", "--help", "--slurm"}
OUR_OPTIONS_WITH_VALUES = {"--only", "--data-dir", "--reuse", "--config"}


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
    has_config = False
    for previous, word in pairwise(words):
        if word.startswith("--configfile"):
            raise InputError("Name the configuration without --configfile: fedrepro run FILE")
        if word.startswith("-"):
            owner = line.ours if is_own_option(word) else line.snakemake_options
            owner.append(word)
            continue

        # Our --config, and many of Snakemake's options, take any number of values.
        is_ours = is_setting(word) and "--config" in line.ours
        may_be_further_value = owner is line.snakemake_options or is_ours
        is_config = not has_config and looks_like_a_config(word)
        if (may_be_further_value and not is_config) or takes_value(previous):
            owner.append(word)
        elif has_config or ("results/" in word and not is_config):
            line.targets.append(word)
        else:
            line.ours.append(word)
            has_config = True
    return line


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


def is_own_option(word: str) -> bool:
    option = word.partition("=")[0]
    return option in OUR_FLAGS | OUR_OPTIONS_WITH_VALUES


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
