"""Train the random forest. Lengths are in canonical pixels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from torch import Tensor

from foveola.domain.arrays import Bytes, Floats, Mask
from foveola.domain.layers import Boundary
from foveola.lab.training.appearance import repaint
from foveola.lab.training.examples import Example
from foveola.lab.training.network import CROP_PX, TALL_CROP_PX, Source
from foveola.lab.training.recipe import Corpus
from foveola.lab.training.shape import DEPOSIT, bump, reshape, smooth_noise
from foveola.model.forest.features import describe
from foveola.model.forest.trees import Forest

TREES, LEAVES = 16, 1250  # for each boundary; at 8 bytes a node the file stays under 3 MB
VIEWS = 2500
PIXELS = 64  # drawn from each view for each boundary
AUGMENTED_SHARE = 0.5  # of views
ILL_SHARE, TALL_SHARE = 0.4, 0.1  # of the augmented views
ON_BOUNDARY_PX = 1.0
SPREADS_PX = (1.5, 1.5, 4.0, 4.0, 12.0, 45.0)  # SDs of the drawn pixels around the boundary, equally likely
GUESS_SD_PX = 5.0


@dataclass(frozen=True, eq=False)
class _View:
    image: Floats
    rows: Floats
    known: Mask
    ilm: Floats  # the initial boundaries
    rpe_end: Floats


def shipped_forest(corpus: Corpus, *, leave_out: Collection[str] = ()) -> dict[str, Tensor]:
    return train_forest(shipped_sources(corpus, leave_out=leave_out))


def shipped_sources(corpus: Corpus, *, leave_out: Collection[str] = ()) -> list[Source]:
    return [
        Source(corpus.miami_without(leave_out), 0.76),
        Source(corpus.phantom, 0.1),
        Source(corpus.rfsw, 0.14),
    ]


def train_forest(sources: Sequence[Source], *, seed: int = 0) -> dict[str, Tensor]:
    """The arrays to store. A boundary that no example knows is placed by its neighbours."""
    return to_arrays(fit_classifiers(sources, seed=seed)).tensors()


def fit_classifiers(
    sources: Sequence[Source], *, seed: int = 0, views: int = VIEWS, trees: int = TREES
) -> list[RandomForestClassifier]:
    """One for each boundary."""
    return [
        RandomForestClassifier(
            trees,
            criterion="entropy",
            max_features=9,
            max_leaf_nodes=LEAVES,
            min_samples_leaf=5,
            max_samples=0.3,
            n_jobs=-1,
            random_state=seed + boundary,
        ).fit(features, labels)
        for boundary, (features, labels) in enumerate(_draw(sources, views, np.random.default_rng(seed)))
    ]


def to_arrays(classifiers: Sequence[RandomForestClassifier]) -> Forest:
    trees = [[estimator.tree_ for estimator in classifier.estimators_] for classifier in classifiers]
    shape = len(trees), len(trees[0]), max(tree.node_count for own in trees for tree in own)
    forest = Forest(
        feature=np.zeros(shape, np.uint8),
        threshold=np.zeros(shape, np.uint8),
        child=np.zeros(shape, np.int16),
        vote=np.zeros(shape, np.float32),
    )
    for k, t in np.ndindex(shape[:2]):
        tree = trees[k][t]
        splits, leaves = np.flatnonzero(tree.children_left > 0), np.flatnonzero(tree.children_left < 0)
        # With `max_leaf_nodes` scikit-learn grows the best node first, and adds its children side by side.
        assert (tree.children_right[splits] == tree.children_left[splits] + 1).all()
        forest.feature[k, t, splits] = tree.feature[splits]
        forest.threshold[k, t, splits] = np.floor(tree.threshold[splits])  # exact, as features are whole
        forest.child[k, t, splits] = tree.children_left[splits]
        forest.vote[k, t, leaves] = tree.value[leaves, 0] @ classifiers[k].classes_
    return forest


def _draw(sources: Sequence[Source], views: int, rng: np.random.Generator) -> list[tuple[Bytes, Mask]]:
    """For each boundary, the features of pixels and whether they lie on it."""
    shares = np.array([source.share * bool(source.examples) for source in sources])
    chosen = [sources[index].examples for index in rng.choice(len(sources), views, p=shares / shares.sum())]
    features: list[list[Bytes]] = [[] for _ in Boundary]
    labels: list[list[Mask]] = [[] for _ in Boundary]
    seen = [_view(examples[rng.integers(len(examples))], rng) for examples in chosen]
    traced = np.any([view.known.any(axis=1) for view in seen], axis=0)
    for view in seen:
        described = describe(view.image, *_misplace(view, rng))
        # Where a boundary is not known, it still cannot lie beyond a neighbour that is.
        highest = np.maximum.accumulate(np.where(view.known, view.rows, -np.inf))
        deepest = np.minimum.accumulate(np.where(view.known, view.rows, np.inf)[::-1])[::-1]
        for k in Boundary:
            columns = rng.integers(view.image.shape[1], size=PIXELS)
            truth = view.rows[k, columns]
            if not traced[k]:  # a blurred guess keeps the line between its neighbours, with low confidence
                truth = truth + rng.normal(0, GUESS_SD_PX, PIXELS)
            rows = np.rint(rng.normal(truth, rng.choice(SPREADS_PX, PIXELS))).astype(int) % len(view.image)
            on = np.abs(rows - truth) <= ON_BOUNDARY_PX
            beyond = (rows < highest[k, columns]) | (rows > deepest[k, columns])
            keep = view.known[k, columns] | ~traced[k] | (beyond & ~on)
            features[k].append(described.at(rows[keep], columns[keep]))
            labels[k].append(on[keep])
    return [(np.concatenate(x), np.concatenate(y)) for x, y in zip(features, labels, strict=True)]


def _view(example: Example, rng: np.random.Generator) -> _View:
    # An augmented view takes its initial boundaries from the traced ones, so it needs those.
    if rng.random() < AUGMENTED_SHARE and example.known[[Boundary.ILM, Boundary.BM]].any(axis=1).all():
        tall = rng.random() < TALL_SHARE
        shaped = reshape(
            example, TALL_CROP_PX if tall else CROP_PX, rng, ill=tall or rng.random() < ILL_SHARE
        )
        rpe_end = shaped.knots[DEPOSIT] if rng.random() < 0.7 else shaped.rows[Boundary.BM]
        return _View(repaint(shaped, rng), shaped.rows, shaped.known, shaped.rows[Boundary.ILM], rpe_end)
    # Examples have a wider margin than the crop that the forest will be given.
    ilm, _, rpe_end = example.initial
    top, bottom = max(int(ilm.min() - rng.uniform(14, 30)), 0), int(rpe_end.max() + rng.uniform(18, 30))
    return _View(example.image[top:bottom], example.rows - top, example.known, ilm - top, rpe_end - top)


def _misplace(view: _View, rng: np.random.Generator) -> list[Floats]:
    """The initial boundaries with errors added, so that the trees take them as a hint and no more."""
    width = view.image.shape[1]
    lines: list[Floats] = []
    for line, slip_px in ((view.ilm, 14.0), (view.rpe_end, 8.0)):
        slip = (rng.random() < 0.4) * rng.normal(0, slip_px) * bump(rng, width, rng.uniform(8, 40))
        lines.append(line + slip + rng.normal(0, 1) + smooth_noise(rng, width, 6))
    return lines
