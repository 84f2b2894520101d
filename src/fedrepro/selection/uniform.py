"""Rand is the selector that plain FedAvg uses."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fedrepro.engine.algorithm import Cohort, Selector

if TYPE_CHECKING:
    from fedrepro.engine.server import Server


def uniform_cohort(server: Server, count: int, purpose: str = "selection") -> Cohort:
    return server.rng(purpose).choice(server.clients, count, replace=False)


class Uniform(Selector):
    """Draw the clients uniformly, without replacement."""

    label = "Rand"
    colour = "#555555"
    asks_for_losses = False
    extendable = True

    def select(self, server: Server, count: int) -> Cohort:
        return uniform_cohort(server, count)
