"""The network on Miami eyes that it was not trained on. Trains one for each eye, unless it has before."""

from copy import deepcopy

from joblib import Parallel, delayed

from benchmarks.accuracy import BOUNDARIES, LEVELS, by_level
from benchmarks.shared import DATA, FOLD_FOLDERS, folds_with_priors, is_trained, left_out, miami
from benchmarks.tables import error_cells, formatted, table
from foveola.domain.device import choose_device
from foveola.domain.options import Device, Method
from foveola.domain.threads import cores
from foveola.lab.evaluation import Errors, compare, evaluate_in_noise, segment_traced
from foveola.lab.record import write_weights
from foveola.lab.training import recipe
from foveola.model.stage import load_model, weights_path


def train_folds(folds):
    """Side by side, as one training makes poor use of several cores."""
    corpus, device = recipe.read_corpus(DATA), choose_device(Device.AUTO)
    start = recipe.pretrain(corpus, device=device, on_step=lambda loss: None)

    def train(fold):
        net = deepcopy(start)
        recipe.finish(net, corpus, leave_out=fold, device=device, on_step=lambda loss: None)
        path = weights_path(Method.NETWORK, FOLD_FOLDERS[fold])
        write_weights(path, net.state_dict(), trained_on=corpus.seen - left_out(fold))

    Parallel(min(cores(), len(folds)), max_nbytes=None)(map(delayed(train), folds))


if __name__ == "__main__":
    if missing := [fold for fold in recipe.FOLDS if not is_trained(fold)]:
        train_folds(missing)
    models = {
        name: load_model(folder=folder) for fold, folder in folds_with_priors().items() for name in fold
    }
    found = {one: segment_traced(one, models[one.name]) for one in miami()}
    curves = [evaluate_in_noise(one, models[one.name], clean=ours) for one, ours in found.items()]
    clean, moved = (
        Errors.pooled(compare(ours, one.rows - px, axial_um=one.axial_um) for one, ours in found.items())
        for px in (0, recipe.MIAMI_DEEPER_PX - recipe.MOVED_PX[:, None, None])
    )
    rows = (
        ("Against the expert", *error_cells(clean)),
        ("Signed, deeper is positive", "", *formatted(clean.mean_signed_um, "+.1f")),
        ("With the expert's ILM and BM moved to our definition", *error_cells(moved)),
    )
    table(("Miami, healthy", *BOUNDARIES), rows)
    print(f"Mean: {clean.overall_um:.3f}. By subject:", *(f"{curve[0].overall_um:.2f}" for curve in curves))
    table(("Miami", *LEVELS), [("Mean error", *by_level(curves))])
