"""Writes out the questions about a user's data, with the lines of YAML that would answer them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

NEEDS_NO_QUOTES = re.compile(r"(?i)(?!(null|true|false|yes|no|on|off)$)[a-z][\w/]*")


class Answer(NamedTuple):
    """An answer is a value for a setting under `dataset`, and what it means as a reply."""

    setting: str
    value: Any
    meaning: str


Questions = dict[str, tuple[Answer, ...]]
"""Each question is listed with the answers that are offered to it."""


def question_lines(questions: Questions, stated: Mapping[str, Any]) -> Iterator[str]:
    """Yield the lines of a message that asks the questions. `stated` has the user's settings."""
    yield (
        "Answer each question with one of its lines, under `dataset`. It takes the place of "
        "any line that you have for that setting."
    )
    for question, answers in questions.items():
        yield f"- {question}"
        for answer in answers:
            yield f"    {_yaml_line([answer], stated)}    # {answer.meaning}"
    yield from _advice_on_joining(questions, stated)


def _advice_on_joining(questions: Questions, stated: Mapping[str, Any]) -> Iterator[str]:
    """Show how to join the answers of several questions that are about one setting."""
    examples_by_setting = defaultdict(list)
    for answers in questions.values():
        example = answers[0]
        examples_by_setting[example.setting].append(example)
    for setting, examples in examples_by_setting.items():
        if len(examples) > 1:
            yield f"Join your answers for `{setting}` in one line, as in this example:"
            yield f"    {_yaml_line(examples, stated)}"


def _yaml_line(answers: Sequence[Answer], stated: Mapping[str, Any]) -> str:
    """Write answers for one setting as they would be typed, keeping what is stated of it."""
    setting = answers[0].setting
    value = stated.get(setting)
    for answer in answers:
        value = _merged(value, answer.value, setting)
    return f"{setting}: {_as_yaml(value)}"


def _merged(earlier: Any, later: Any, setting: str) -> Any:
    """Join two mappings, or two lists of what to ignore. Any other value is replaced."""
    if isinstance(earlier, dict):
        changes = {name: _merged(earlier.get(name), later[name], name) for name in later}
        return earlier | changes
    if setting == "ignore" and earlier and later:
        return [*earlier, *later]
    return later


def _as_yaml(value: Any) -> str:
    """Write a value as YAML on one line, with as few quotes as are safe."""
    if isinstance(value, dict):
        entries = [f"{name}: {_as_yaml(inner)}" for name, inner in value.items()]
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_as_yaml, value)) + "]"
    if isinstance(value, str) and NEEDS_NO_QUOTES.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False)
