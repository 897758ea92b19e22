"""The default chain against the papers' plain route, from four real visits in memory to their PDF.

The plain route denoises each B-scan with the `dtcwt` package, asks scikit-learn's forests about each pixel,
and cuts the whole PyMaxflow graph. It has all the cores, and Foveola's own code for everything else.
"""

import warnings
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import torch

import foveola
from benchmarks.components import LEVELS, dtcwt
from benchmarks.shared import DATA, forests_without
from benchmarks.tables import table
from benchmarks.timing import seconds
from foveola.domain.options import Method, Temporal
from foveola.domain.threads import in_threads
from foveola.lab.real_scans import interleaved_repeats
from foveola.lab.training.recipe import FOLDS
from foveola.model.costs import to_costs
from foveola.model.forest import DOUBT, SHARPNESS
from foveola.model.forest.features import describe
from foveola.model.stage import Model
from foveola.segment.cut import solve_plain


def shrink(bscan):
    transform = dtcwt.Transform2d()
    pyramid = transform.forward(bscan.astype(np.float32), nlevels=LEVELS)
    threshold = np.median(np.abs(pyramid.highpasses[0]))
    for band in pyramid.highpasses:
        band *= np.maximum(1 - threshold / (np.abs(band) + 1e-9), 0)
    return transform.inverse(pyramid)


def forest_model(classifiers):
    def score(flat):
        def votes(b):
            features = describe(flat.pixels[b], *flat.initial[[0, 2], b])
            listed = features.at(*np.indices(features.shape).reshape(2, -1)).astype(np.float32)
            return [one.predict_proba(listed)[:, 1].reshape(features.shape) for one in classifiers]

        found = np.array(in_threads(votes, range(len(flat.pixels))), np.float32)
        yield to_costs(torch.from_numpy(SHARPNESS * np.log(found + DOUBT)))

    for one in classifiers:
        one.set_params(n_jobs=1)  # a thread for each B-scan is faster
    return Model(Method.FOREST, "plain", score)


def default(scans):
    (eye,) = foveola.analyze_scans(scans)
    eye.pdf()
    return eye


def plain(scans, model):
    for scan in scans:
        in_threads(shrink, scan.pixels)  # timed, but not used: the forests learned from noisy pixels
    with ExitStack() as patches:
        patches.enter_context(patch("foveola.api.load_model", lambda *_: model))
        patches.enter_context(patch("foveola.preprocess.reduce.denoise", lambda images, levels: images))
        for module in ("coarse", "single", "paper"):
            patches.enter_context(patch(f"foveola.segment.{module}.solve", solve_plain))
        (eye,) = foveola.analyze_scans(scans, foveola.Options(temporal=Temporal.PAPER))
    eye.pdf()
    return eye


def timed(route, *arguments, runs):
    """The least seconds, and a sector's thickness, which shows that both routes do the job."""
    eyes = []
    taken = seconds(lambda: eyes.append(route(*arguments)), runs=runs)
    return taken, eyes[0].result.visits[0].thickness_um(foveola.Layer.TOTAL, foveola.Region.INNER_NASAL)


if __name__ == "__main__":
    warnings.showwarning = lambda *_: None  # scikit-learn warns of being called from threads
    scans, model = interleaved_repeats(DATA), forest_model(forests_without(FOLDS[0]))
    ours, theirs = timed(default, scans, runs=6), timed(plain, scans, model, runs=3)
    routes = {"The `dtcwt` package, scikit-learn's forests and the plain PyMaxflow graph": theirs}
    routes["The default chain"] = ours
    title = "Four real visits of {} × {} × {}, to their PDF".format(*scans[0].pixels.shape)
    table(
        (title, "Time", "Times as fast", "One sector's thickness"),
        ((name, f"{s:.2f} s", f"{theirs[0] / s:.1f}", f"{um:.1f} µm") for name, (s, um) in routes.items()),
    )
