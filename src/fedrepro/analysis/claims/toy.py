"""A toy case of this project's own: three equal clients, two of them alike, and two picks."""

import numpy as np

from fedrepro.selection.gp import select_clients

CLIENTS = ["A", "B", "C"]
LOSSES = np.array([2.0, 1.9, 1.5])
EMBEDDINGS = np.array([[1.0, 0.93, 0.0], [0.0, 0.2, 0.8]])
SHARES = np.full(3, 1 / 3)
NOISE = 0.01
COVARIANCE = EMBEDDINGS.T @ EMBEDDINGS + NOISE**2 * np.eye(3)


def picks() -> dict[str, list[int]]:
    return {
        "By loss": np.argsort(-LOSSES)[:2].tolist(),
        "By correlation": select_clients(EMBEDDINGS, SHARES, 2, noise=NOISE).tolist(),
    }


def expected_fall(picked: list[int]) -> float:
    """The fall in global loss to expect when each picked client's falls by one deviation."""
    among = COVARIANCE[np.ix_(picked, picked)]
    return float(SHARES @ COVARIANCE[:, picked] @ np.linalg.solve(among, np.sqrt(among.diagonal())))
