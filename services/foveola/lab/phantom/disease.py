"""Lesions of a synthetic macula. Points are anatomical, in mm from the fovea."""

from dataclasses import dataclass

import numpy as np

from foveola.domain.arrays import Floats, Map, Points
from foveola.lab.phantom.anatomy import DISC_MM

RNFL, GCIPL, INL, OPL, ONL, IS, OS, RPE = range(8)
DISC_RADIUS_MM = 0.8


@dataclass(frozen=True, kw_only=True)
class Disease:
    edema_um: float = 0.0  # at the fovea, with cysts in the INL and the ONL
    fluid_um: float = 0.0  # under the fovea's photoreceptors
    detachment_um: float = 0.0  # of the RPE, beside the fovea
    drusen: int = 0
    atrophy_mm: float = 0.0  # the radius within which the photoreceptors and the RPE are lost
    membrane: bool = False  # epiretinal, with the inner retina puckered under it


@dataclass(frozen=True, kw_only=True, eq=False)
class Lesions:
    """What the renderer needs beside the surfaces. Maps without a unit run from 0 to 1."""

    fluid_um: Map  # the lowest part of OS
    deposit_um: Map  # the lowest part of RPE
    cysts: Floats  # (2, B-scan, A-scan): the share of the INL's and the ONL's height that is fluid
    atrophy: Map
    membrane: Map
    disc: Map  # 1 inside the optic disc, where there are no layers


def afflict(thickness_um: Floats, points_mm: Points, disease: Disease, seed: int) -> tuple[Floats, Lesions]:
    """The eight layers with the disease and the optic disc in them."""
    rng, layers = np.random.default_rng([seed, 3]), thickness_um.copy()

    def reach(at_mm: Points | tuple[float, float], radius_mm: float) -> Map:
        return np.asarray(np.linalg.norm(points_mm - at_mm, axis=-1) / radius_mm)

    def dome(at_mm: Points, radius_mm: float) -> Map:
        return np.asarray(np.maximum(1 - reach(at_mm, radius_mm) ** 2, 0))

    swollen = np.exp(-(reach((0, 0), 1.3) ** 2))
    layers[[INL, ONL]] += np.multiply.outer(rng.dirichlet([2, 3]), disease.edema_um * swollen)
    cysts = np.zeros((2, *swollen.shape))
    for cyst in range(60 if disease.edema_um else 0):
        at_mm = rng.normal(0, 0.6, 2)
        radius_mm = float(rng.uniform(0.3, 1) * 0.3 * np.exp(-at_mm @ at_mm / 1.5))
        cysts[cyst % 2] = np.maximum(cysts[cyst % 2], 0.85 * np.sqrt(dome(at_mm, radius_mm)))

    fluid_um = disease.fluid_um * dome(rng.normal(0, 0.2, 2), rng.uniform(0.8, 1.6)) ** 1.3
    deposit_um = disease.detachment_um * dome(rng.normal(0, 0.5, 2), rng.uniform(0.5, 1.1))
    for _ in range(disease.drusen):
        radius_mm = rng.uniform(0.06, 0.3)
        druse_um = radius_mm * rng.uniform(150, 400) * dome(rng.normal(0, 0.9, 2), radius_mm) ** 1.5
        deposit_um = np.maximum(deposit_um, druse_um)
    layers[ONL:RPE] *= 1 - 0.6 * deposit_um / (deposit_um + 50)

    atrophy = np.exp(-(reach(rng.normal(0, 0.4, 2), disease.atrophy_mm + 1e-6) ** 8))
    layers[OPL:] *= 1 - np.multiply.outer([0.5, 0.9, 1, 1, 0.75], atrophy)
    membrane = disease.membrane * np.exp(-(reach((0, 0), 2.2) ** 4))
    layers[RNFL] += membrane * (12 + 8 * np.cos(points_mm @ rng.normal(0, 14, 2)))
    layers[[GCIPL, INL]] += membrane * 35 * swollen

    beyond_mm = reach(DISC_MM, 1) - DISC_RADIUS_MM
    layers[GCIPL:RPE] *= np.clip(beyond_mm / 0.3, 0, 1) ** 0.6
    layers[RNFL] += 170 * np.exp(-np.abs(beyond_mm) / 0.28)
    layers[[OS, RPE]] += fluid_um, deposit_um
    return layers, Lesions(
        fluid_um=fluid_um,
        deposit_um=deposit_um,
        cysts=cysts,
        atrophy=atrophy,
        membrane=membrane,
        disc=np.clip(0.5 - beyond_mm / 0.05, 0, 1),
    )


def random_disease(rng: np.random.Generator) -> Disease:
    """Diabetic, age-related or tractional, each with what often comes with it."""
    kind = rng.choice(4, p=[0.4, 0.3, 0.2, 0.1])
    return Disease(
        edema_um=rng.uniform(100, 450) * (kind == 0),
        fluid_um=rng.uniform(40, 200) * (kind < 2 and rng.random() < 0.4),
        detachment_um=rng.uniform(60, 300) * (kind == 1 and rng.random() < 0.5),
        drusen=int(rng.integers(20, 120) * (kind in (1, 2))),
        atrophy_mm=rng.uniform(0.5, 1.5) * (kind == 2),
        membrane=bool(kind == 3 or rng.random() < 0.15),
    )
