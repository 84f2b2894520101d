"""These algorithms convolve a row of pixels with fewer products than the definition takes.

Each has the form y = Aᵀ[(G w) ⊙ (Bᵀ x)] of Lavin and Gray (CVPR 2016), for taps w and pixels x.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Bilinear:
    """A bilinear algorithm is three matrices that turn a tile of pixels into a tile of outputs."""

    of_taps: Matrix
    """Each row of the matrix G makes the first factor of one product."""
    of_pixels: Matrix
    """Each row of the matrix Bᵀ makes the second factor of one product."""
    sums: Matrix
    """Each row of the matrix Aᵀ adds products up to one output."""

    @property
    def pixels(self) -> int:
        """One tile takes in this many pixels."""
        return len(self.of_pixels.T)

    @property
    def outputs(self) -> int:
        """One tile gives this many outputs."""
        return len(self.sums)

    def without_margin(self, margin: int) -> "Bilinear":
        """Return the algorithm for a tile whose outer pixels are known to be zero."""
        return replace(self, of_pixels=self.of_pixels[:, margin : self.pixels - margin])


def direct() -> Bilinear:
    """Convolve two padded pixels in 4 products: taps u, v, w and a, b give va + wb and ua + vb."""
    return Bilinear(
        of_taps=np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0]], float),
        of_pixels=np.array([[1, 0], [0, 1], [1, 0], [0, 1]], float),
        sums=np.array([[1, 1, 0, 0], [0, 0, 1, 1]], float),
    )


def karatsuba() -> Bilinear:
    """Give the same two outputs in 3 products: v(a + b), (w − v)b and (u − v)a."""
    return Bilinear(
        of_taps=np.array([[0, 1, 0], [0, -1, 1], [1, -1, 0]], float),
        of_pixels=np.array([[1, 1], [0, 1], [1, 0]], float),
        sums=np.array([[1, 1, 0], [1, 0, 1]], float),
    )


def winograd() -> Bilinear:
    """Give 4 outputs of 3 taps in 6 products, by evaluating polynomials at six points."""
    return Bilinear(
        of_taps=evaluation(terms=3),
        of_pixels=np.linalg.inv(evaluation(terms=6)).T,
        sums=evaluation(terms=4).T,
    )


def evaluation(terms: int) -> Matrix:
    """Return the matrix that takes a polynomial's coefficients to its values at the six points."""
    points = [0, 1, -1, 2, -1 / 2]  # these round less than the usual 0, ±1 and ±2
    at_infinity = np.eye(terms)[-1]
    return np.vstack([np.vander(points, terms, increasing=True), at_infinity])
