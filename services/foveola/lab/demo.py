"""The synthetic eye that `foveola demo` analyses."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from foveola.domain.geometry import Affine
from foveola.domain.layers import Layer
from foveola.lab.phantom import Anatomy, Phantom, phantom_visit, thinning, wedge
from foveola.lab.phantom.visit import INFO

GCIPL_UM_A_YEAR = 2.0
WEDGE_UM_A_YEAR = 4.0  # more, inferotemporally
POSES = (
    Affine.similarity(shift_mm=(0.05, -0.03)),
    Affine.similarity(shift_mm=(-0.12, 0.08), rotation_deg=2.0),
    Affine.similarity(shift_mm=(0.14, 0.1), rotation_deg=-1.5, scale=1.01),
    Affine.similarity(shift_mm=(-0.04, -0.09), rotation_deg=3.0, scale=0.99),
)


def demo_visits() -> Iterator[Phantom]:
    """Yearly visits of a right eye that is losing ganglion cells."""
    anatomy = Anatomy(1)
    for year, pose in enumerate(POSES):
        yield phantom_visit(
            anatomy,
            info=replace(INFO, acquired=datetime(2020 + year, 1, 6, 10, 0)),
            pose=pose,
            changes=[
                thinning(Layer.GCIPL, GCIPL_UM_A_YEAR * year),
                wedge(Layer.GCIPL, WEDGE_UM_A_YEAR * year, toward_deg=210),
            ],
            seed=year,
        )
