"""All that survives a round. A checkpoint is this, on disk."""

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
    """Each client's momentum."""
    turns: Counter[int] = field(default_factory=Counter)
    """How often each client has trained in this round."""
    method: dict[str, Any] = field(default_factory=dict)
    selector: dict[str, Any] = field(default_factory=dict)
    optimiser: dict[str, Any] = field(default_factory=dict)
    """The attributes of these three, as `Run.snapshot` finds them."""
    seconds: float = 0
    machines: list[str] = field(default_factory=list)
    rounding: str | None = None
    """A digest of all that has decided the run's rounding so far, if that never changed."""
    sources: list[str] = field(default_factory=list)
    """The reused folders that its warm-up or its earlier rounds came from."""
