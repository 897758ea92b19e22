"""The network on Miami eyes that it was not trained on. Trains one for each fold, unless it has before."""

from copy import deepcopy
from dataclasses import replace

from benchmarks.accuracy import BOUNDARIES, LEVELS, by_boundary, by_level
from benchmarks.shared import DATA, FOLD_ROOT, folds_with_priors, miami
from benchmarks.tables import formatted, table
from foveola.domain.device import choose_device
from foveola.domain.options import Device, Method
from foveola.lab.evaluation import Errors, evaluate, evaluate_in_noise
from foveola.lab.record import fingerprints, write_weights
from foveola.lab.training import recipe
from foveola.model.stage import load_model, weights_path


def train_folds(paths):
    corpus, device = recipe.read_corpus(DATA), choose_device(Device.AUTO)
    start = recipe.pretrain(corpus, device=device, on_step=lambda loss: None)
    for fold, path in zip(recipe.FOLDS, paths, strict=True):
        net = deepcopy(start)
        recipe.finish(net, corpus, leave_out=fold, device=device, on_step=lambda loss: None)
        left_out = fingerprints(one.pixels for one in miami() if one.name in fold)
        write_weights(path, net.state_dict(), trained_on=corpus.seen - left_out)


if __name__ == "__main__":
    paths = [weights_path(Method.NETWORK, FOLD_ROOT / f"fold{n}") for n in range(len(recipe.FOLDS))]
    if not all(path.exists() for path in paths):
        train_folds(paths)
    models = {
        name: load_model(folder=folder) for fold, folder in folds_with_priors().items() for name in fold
    }
    curves = [evaluate_in_noise(one, models[one.name]) for one in miami()]
    clean = Errors.pooled(curve[0] for curve in curves)
    moved = Errors.pooled(
        evaluate(replace(one, rows=one.rows - recipe.MIAMI_DEEPER_PX), models[one.name]) for one in miami()
    )
    rows = (
        ("Against the expert", *by_boundary(clean)),
        ("Signed, deeper is positive", "", *formatted(clean.mean_signed_um, "+.1f")),
        ("With the expert's ILM and BM moved to our definition", *by_boundary(moved)),
    )
    table(("Miami, healthy", *BOUNDARIES), rows)
    print("By subject:", ", ".join(f"{curve[0].overall_um:.2f}" for curve in curves))
    table(("Miami", *LEVELS), [("Mean error", *by_level(curves))])
