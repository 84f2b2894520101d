"""In this project's own toy case, two clients are picked from three, of which two are alike."""

import numpy as np

from fedrepro.selection.gp import select_clients

CLIENTS = ["A", "B", "C"]
LOSSES = np.array([2.0, 1.9, 1.5])
EMBEDDINGS = np.array([[1.0, 0.93, 0.0], [0.0, 0.2, 0.8]])
SHARES = np.full(3, 1 / 3)
NOISE = 0.01
COVARIANCE = EMBEDDINGS.T @ EMBEDDINGS + NOISE**2 * np.eye(3)
COHORT_SIZE = 2


def picks() -> dict[str, list[int]]:
    """Return the clients that each way of picking chooses."""
    return {
        "By loss": np.argsort(-LOSSES)[:COHORT_SIZE].tolist(),
        "By correlation": select_clients(EMBEDDINGS, SHARES, COHORT_SIZE, noise=NOISE).tolist(),
    }


def expected_fall(picked: list[int]) -> float:
    """Return the fall in global loss to expect when each picked client's falls by one deviation."""
    among_picked = COVARIANCE[np.ix_(picked, picked)]
    deviations = np.sqrt(among_picked.diagonal())
    return float(SHARES @ COVARIANCE[:, picked] @ np.linalg.solve(among_picked, deviations))
