"""Tells whether the tables, figures and report in a results folder are up to date."""

import sys
from pathlib import Path

from fedrepro.analysis.exhibits import figures_of, tables_of
from fedrepro.analysis.ledger import Ledger
from fedrepro.plan.destination import holds_all_results
from fedrepro.plan.planner import Plan
from fedrepro.plan.status import damage_lines


class Outputs:
    """The outputs are the files that the stages after training make, as they stood at the start."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder = folder
        self.plan = plan
        self.exhibits = {"tables": tables_of(plan.manifest), "figures": figures_of(plan.manifest)}
        self.ledger = Ledger(folder)
        self.is_collected = self.ledger.vouches_for("collect") and holds_all_results(plan)

    def report_damage(self) -> None:
        """Name each damaged result. If there is one, the runs must be collected again."""
        for line in damage_lines(self.plan):
            print(line, file=sys.stderr)
            self.is_collected = False

    def is_current(self, stage: str, exhibit: str = "") -> bool:
        """Say whether a stage's files, or those of one table or figure, show the stored runs."""
        if not self.is_collected:
            return False
        if stage == "report":
            return all(self.ledger.vouches_for(part) for part in ("tables", "figures", "report"))
        return self.ledger.vouches_for(stage, exhibit)
