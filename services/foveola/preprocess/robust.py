"""Robust polynomial fits to a boundary, for all B-scans at once."""

import numpy as np

from foveola.domain.arrays import Floats, Map, Mask

LOW_SHARE = 0.6  # the quantile that starts the fit
ABOVE_UM, BELOW_UM = 35.0, 45.0  # Tukey's cut-offs


def fit_floor(depth_um: Map, known: Mask, *, degree: int) -> Floats:
    """(B-scan, degree + 1): Legendre coefficients of the curve that the RPE rests on.

    Points above the curve count for less than points below it, because drusen and detachments
    lift the RPE.
    """
    basis = _basis(depth_um.shape[1], degree)
    weight = known.astype(float)
    for terms in (3,) * 3 + (degree + 1,) * 10:
        residual = depth_um - _solve(basis[:, :terms], depth_um, weight) @ basis[:, :terms].T
        weight = (
            known * np.where(residual > 0, LOW_SHARE, 1 - LOW_SHARE) * 4 / np.maximum(np.abs(residual), 4)
        )
    for _ in range(4):
        share = residual / np.where(residual > 0, BELOW_UM, ABOVE_UM)
        coefficients = _solve(basis, depth_um, known * (np.maximum(1 - share**2, 0) ** 2 + 1e-4))
        residual = depth_um - coefficients @ basis.T
    return coefficients


def evaluate(coefficients: Floats, columns: int) -> Map:
    return coefficients @ _basis(columns, coefficients.shape[1] - 1).T


def _basis(columns: int, degree: int) -> Floats:
    return np.polynomial.legendre.legvander((np.arange(columns) + 0.5) * 2 / columns - 1, degree)


def _solve(basis: Floats, values: Map, weight: Map) -> Floats:
    weighted = basis.T * weight[:, None]
    # The ridge keeps the high orders from swinging where a stretch of the B-scan is blank.
    ridge = np.diag(1e-9 + 2e-2 * np.maximum(np.arange(basis.shape[1]) - 2, 0) ** 2)
    return np.asarray(np.linalg.solve(weighted @ basis + ridge, weighted @ values[..., None])[..., 0])
