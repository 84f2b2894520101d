"""Decides which of Snakemake's log records `fedrepro run` shows.

Each step says what it did and why it failed, so Snakemake's account of that is left out.
"""

from logging import LogRecord

from snakemake.logging import LogEvent

ROUTINE_EVENTS = (LogEvent.JOB_STARTED, LogEvent.JOB_FINISHED, LogEvent.PROGRESS)
FAILED_STEP_ERRORS = ("RuleException:\nCalledProcess", "WorkflowError:\nAt least one job")
"""These errors only repeat that a step failed. Others of the same classes must be shown."""
ROUTINE_TEXTS = (
    "Activating conda",
    "Assuming unrestricted",
    "Conda environments: ignored",
    "Exiting because a job",
    "MinJobAge ",
    "Select jobs",
    "Touching output",
    "Using shell",
)
"""These messages have no event and share their levels with important ones, so we match the text."""


def is_worth_showing(record: LogRecord) -> bool:
    event = getattr(record, "event", None)
    if event in ROUTINE_EVENTS:
        return False
    if event == LogEvent.RESOURCES_INFO:
        return hasattr(record, "cores") or hasattr(record, "nodes")
    if event == LogEvent.ERROR:
        return not str(record.msg).startswith(FAILED_STEP_ERRORS)
    return not str(record.msg).startswith(ROUTINE_TEXTS)
