"""Defines the state that survives a round, which is what a checkpoint stores."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from fedrepro.engine.history import History
from fedrepro.engine.sgd import Velocities
from fedrepro.engine.weights import Weights


@dataclass
class RunState:
    """A run's state is its model, history and momenta, and where it has been trained so far."""

    phase: str
    weights: Weights
    history: History
    round: int = 0
    diverged_round: int | None = None
    velocities: dict[int, Velocities] = field(default_factory=dict)
    """A client's velocities carry its momentum from one turn to the next."""
    turns: Counter[int] = field(default_factory=Counter)
    """`turns` counts how often each client has trained in this round."""
    method: dict[str, Any] = field(default_factory=dict)
    selector: dict[str, Any] = field(default_factory=dict)
    optimiser: dict[str, Any] = field(default_factory=dict)
    """`Run.snapshot` fills `method`, `selector` and `optimiser` with the components' attributes."""
    seconds: float = 0
    machines: list[str] = field(default_factory=list)
    rounding: str | None = None
    """`rounding` digests all that has decided the run's rounding, or is None if that changed."""
    sources: list[str] = field(default_factory=list)
    """The sources are the reused folders that the run's warm-up or earlier rounds came from."""
