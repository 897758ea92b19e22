"""What a network that has learned something can add to its own training data."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage

from foveola.domain.arrays import Floats
from foveola.domain.errors import RefusedError
from foveola.domain.options import Method
from foveola.domain.resample import resample_columns
from foveola.lab.tracings import Traced
from foveola.lab.training.examples import Example, traced_examples
from foveola.model.network import BoundaryNet, scorer
from foveola.model.stage import Model
from foveola.pipeline import segment_alone

LAGS_PX = np.arange(-3, 3.1, 0.25)
MIN_CONFIDENCE = 0.85  # over `STRETCH_PX`, for a line to be learned from
STRETCH_PX = 9
MAX_STEP_PX = 6


def without_lag(examples: Sequence[Example], net: BoundaryNet) -> list[Example]:
    """Move one subject's lines sideways, to where they best fit those of a network that has not seen them.

    A tracing can lag behind its image by 35 µm, which would blur every sloping edge that it teaches.
    """
    lines = np.concatenate([_lines(one, net) for one in examples], axis=1)

    def misfit(lag_px: float) -> float:
        gaps = np.concatenate([_shifted(one.rows, lag_px) for one in examples], axis=1) - lines
        return float(np.minimum(np.abs(gaps - np.median(gaps, axis=1, keepdims=True)), 3).mean())

    lag_px = min(LAGS_PX, key=misfit)
    return [replace(one, rows=_shifted(one.rows, lag_px)) for one in examples]


def self_labelled(unlabelled: Sequence[Traced], net: BoundaryNet, device: torch.device) -> Iterator[Example]:
    """Model-labelled examples: the lines of the whole chain, known only where it is confident."""
    model = Model(Method.NETWORK, "teacher", scorer(net.state_dict(), device))
    for one in unlabelled:
        with suppress(RefusedError):
            surfaces = segment_alone(one.pixels, one.bscan_geometry, model).surfaces
            (example,) = traced_examples(replace(one, rows=surfaces.rows))
            confidence = resample_columns(surfaces.confidence[:, 0], example.known.shape[1])
            sure = ndimage.minimum_filter1d(confidence, STRETCH_PX) > MIN_CONFIDENCE
            # A line that jumps has left its edge, and may be confident on either side.
            sure &= np.abs(np.diff(example.rows)).max(axis=1, keepdims=True) < MAX_STEP_PX
            yield replace(example, known=example.known & sure)


def _lines(example: Example, net: BoundaryNet) -> Floats:
    image = torch.from_numpy(example.image)[None, None].to(next(net.parameters()).device)
    with torch.no_grad():
        probability = net.eval()(image)[0].softmax(dim=1).cpu().numpy()
    return np.asarray(np.arange(len(example.image)) @ probability)


def _shifted(rows: Floats, lag_px: float) -> Floats:
    columns = np.arange(rows.shape[1])
    return np.array([np.interp(columns + lag_px, columns, line) for line in rows])
