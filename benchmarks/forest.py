"""The forest's error on Miami eyes that it left out, beside the network's."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from safetensors.torch import save_file

from benchmarks.shared import forests_without, miami, network_on_miami
from benchmarks.tables import error_cells, table
from foveola.domain.layers import Boundary
from foveola.domain.options import Device, Method
from foveola.lab.evaluation import Errors, evaluate
from foveola.lab.training.forest import to_arrays
from foveola.lab.training.recipe import FOLDS
from foveola.model.stage import load_model, weights_path


def left_out():
    for fold in FOLDS:
        with TemporaryDirectory() as folder:
            save_file(to_arrays(forests_without(fold)).tensors(), weights_path(Method.FOREST, Path(folder)))
            model = load_model(Method.FOREST, Device.CPU, Path(folder))
        yield from (evaluate(subject, model) for subject in miami() if subject.name in fold)


if __name__ == "__main__":
    network, forest = network_on_miami(), Errors.pooled(left_out())
    traced = [line for line in Boundary if np.isfinite(forest.mean_absolute_um[line])]
    table(
        ("Error on Miami, µm", "Mean", *(line.label for line in traced), "No value"),
        (("The forest", *error_cells(forest, traced)), ("The network", *error_cells(network, traced))),
    )
