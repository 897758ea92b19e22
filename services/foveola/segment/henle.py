"""Henle's fibres shine when the beam meets them squarely, and then pass for OPL (Lujan et al. 2011).

The OPL gains just what the ONL loses, which disease seldom imitates. They count as ONL, as in a centred scan.
"""

from collections.abc import Sequence

import numpy as np

from foveola.domain.arrays import Floats
from foveola.domain.layers import Boundary
from foveola.domain.ramp import ramp
from foveola.segment.borrow import PATCH_MM, View, Weakness
from foveola.segment.change_field import Smoother

INL, OPL, ONL = Boundary.IPL_INL, Boundary.INL_OPL, Boundary.OPL_ONL  # the index of the inner boundary
TRADE_UM = (4.0, 7.0)  # a ramp: speckle alone stays below it


def henle_um(
    thickness_um: Floats, others: Sequence[View], weakness: Sequence[Weakness], smooth: Smoother
) -> Floats:
    """How much of this visit's INL and of its OPL is ONL at another visit.

    Beside bright fibres the true OPL looks dim, so its inner edge is found too deep and the INL gains too.
    """
    most_um = np.zeros_like(thickness_um[[INL, OPL]])
    for other, weak in zip(others, weakness, strict=True):
        gain_um = thickness_um[[INL, OPL, ONL]] - other.thickness_um[[INL, OPL, ONL]]
        inl_um, opl_um, onl_um = smooth.weighted(gain_um, other.seen, PATCH_MM)
        trade_um = np.minimum(opl_um, -onl_um)
        inl_um = np.minimum(inl_um, np.minimum(-onl_um - trade_um, trade_um)).clip(min=0)
        unexplained_um = np.abs(inl_um + opl_um + onl_um)
        share = ramp(trade_um - unexplained_um / 2, TRADE_UM) * other.seen * (weak.shade < 0.5)
        most_um = np.maximum(most_um, share * np.array([inl_um, trade_um]))
    return np.asarray(np.minimum(most_um, thickness_um[[INL, OPL]]))
