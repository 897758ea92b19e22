"""Henle's fibres shine when the beam meets them squarely, and then pass for OPL (Lujan et al. 2011).

The OPL gains just what the ONL loses, which disease seldom imitates. They count as ONL, as in a centred scan.
"""

from collections.abc import Sequence

import numpy as np

from foveola.domain.arrays import Floats, Map
from foveola.domain.layers import Boundary
from foveola.domain.ramp import ramp
from foveola.segment.borrow import PATCH_MM, View, Weakness
from foveola.segment.change_field import Smoother

OPL, ONL = Boundary.INL_OPL, Boundary.OPL_ONL  # a layer has the index of its inner boundary
TRADE_UM = (4.0, 7.0)  # a ramp: speckle alone stays below it


def henle_um(
    thickness_um: Floats, others: Sequence[View], weakness: Sequence[Weakness], smooth: Smoother
) -> Map:
    """How much of this visit's OPL is ONL at another visit."""
    most_um = np.zeros(thickness_um.shape[1:], np.float32)
    for other, weak in zip(others, weakness, strict=True):
        gain_um = thickness_um[[OPL, ONL]] - other.thickness_um[[OPL, ONL]]
        opl_um, onl_um = smooth.weighted(gain_um, other.seen, PATCH_MM)
        trade_um = np.minimum(opl_um, -onl_um)
        share = ramp(trade_um - np.abs(opl_um + onl_um) / 2, TRADE_UM) * other.seen * (weak.shade < 0.5)
        most_um = np.maximum(most_um, share * trade_um)
    return np.asarray(np.minimum(most_um, thickness_um[OPL]))
