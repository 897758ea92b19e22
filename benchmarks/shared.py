"""The data and the models that several benchmarks use."""

import os
import sys
from functools import cache
from pathlib import Path

from benchmarks.kept import kept
from foveola.domain.options import Method
from foveola.lab.evaluation import Errors, evaluate
from foveola.lab.record import fingerprints, read_record, write_weights
from foveola.lab.tracings import read_traced
from foveola.lab.training import recipe
from foveola.lab.training.forest import fit_classifiers, shipped_sources
from foveola.lab.training.statistical import shipped_statistical
from foveola.model.stage import load_model, weights_path

DATA = Path(os.environ["FOVEOLA_TEST_DATA"])
FOLD_FOLDERS = {fold: Path("build/folds", "+".join(fold)) for fold in recipe.FOLDS}  # by who is left out


@cache
def miami():
    return recipe.read_miami(DATA)


@cache
def duke():
    return read_traced(DATA / "duke-dme", axial_um=3.87, lateral_um=11.4, grader=1)


@cache
@kept
def corpus():
    return recipe.read_corpus(DATA)


@kept
def forests_without(subjects):
    return fit_classifiers(shipped_sources(corpus(), leave_out=subjects))


@kept
def statistical_without(subjects):
    return shipped_statistical(corpus(), leave_out=subjects)


def left_out(fold):
    return fingerprints(one.pixels for one in miami() if one.name in fold)


def is_trained(fold):
    path = weights_path(Method.NETWORK, FOLD_FOLDERS[fold])
    return path.exists() and not read_record(path) & left_out(fold)


def fold_folders():
    for fold, folder in FOLD_FOLDERS.items():
        if not is_trained(fold):
            sys.exit(f"{folder} has no network that left out {', '.join(fold)}: run `make cross-validate`")
    return FOLD_FOLDERS


def folds_with_priors():
    """The shipped shape prior learned from every Miami eye, so each fold gets one of its own."""
    folders = fold_folders()
    for fold, folder in folders.items():
        seen = fingerprints(one.pixels for one in miami() if one.name not in fold)
        write_weights(weights_path(Method.STATISTICAL, folder), statistical_without(fold), trained_on=seen)
    return folders


@kept
def network_on_miami():
    """The other methods' baseline. It has no shape prior, as the shipped one learned from these eyes."""
    return Errors.pooled(
        evaluate(one, load_model(folder=folder, prior=False))
        for fold, folder in fold_folders().items()
        for one in miami()
        if one.name in fold
    )
