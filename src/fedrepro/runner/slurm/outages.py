"""Tells the user when Slurm stops answering, and when it answers again."""

from logging import Logger

from fedrepro.runner.slurm.commands import NoAnswer


class Outages:
    """This logs the start and the end of each outage once, however many commands meet it."""

    def __init__(self, logger: Logger) -> None:
        self.logger = logger
        self.is_down = False

    def note_silence(self, error: NoAnswer) -> None:
        if not self.is_down:
            self.logger.warning(f"Slurm does not answer, so the driver waits for it: {error}")
        self.is_down = True

    def note_answer(self) -> None:
        if self.is_down:
            self.logger.warning("Slurm answers again.")
        self.is_down = False
