"""`foveola segment`."""

from itertools import chain, count
from pathlib import Path
from typing import Annotated

import typer

from foveola.cli import terminal
from foveola.cli.terminal import (
    DeviceOption,
    MethodOption,
    ModelOption,
    OutOption,
    SpacingOption,
    complain,
    say,
)
from foveola.domain.errors import refusal_reason
from foveola.domain.options import Options


def segment(
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGE...", help="B-scans: PNG, JPEG, TIFF or BMP.")
    ],
    spacing_um: SpacingOption,
    out: OutOption,
    method: MethodOption = Options.method,
    device: DeviceOption = Options.device,
    model: ModelOption = None,
) -> None:
    """Find the nine boundaries in single B-scans."""
    stems, refused = _stems(images), 0
    with terminal.progress_bar("Segmenting") as progress:
        from foveola.api import segment_bscan
        from foveola.batch.files import make_folder, write_surfaces, write_whole
        from foveola.domain.geometry import Geometry
        from foveola.ingest.image import read_image
        from foveola.model.stage import load_model
        from foveola.report.quality import assess
        from foveola.report.stage import OVERLAY_SUFFIX, render_overlay

        loaded = load_model(method, device, model)
        make_folder(out)
        for done, (path, stem) in enumerate(stems.items()):
            progress(done, len(stems))
            try:
                image = read_image(path)
                geometry = Geometry.bscan(image.shape[1], **vars(spacing_um))
                surfaces = segment_bscan(image, **vars(spacing_um), model=loaded)
                overlay = render_overlay(image[None], geometry, surfaces)
            except Exception as error:
                complain(f"Refused {path}: {refusal_reason(error)}")
                refused += 1
                continue
            write_surfaces(out / f"{stem}.npz", surfaces)
            write_whole(out / f"{stem}-overlay{OVERLAY_SUFFIX}", overlay)
            if stem != path.stem:
                complain(f"Another image has the same name, so {path} is written as {stem}.npz")
            if (quality := assess(surfaces, geometry)).flags:
                complain(f"{quality.verdict.capitalize()} {path}: {', '.join(quality.flags)}")
    say(f"Segmented {len(stems) - refused} of {len(stems)} images into {out}")
    if refused:
        raise typer.Exit(terminal.SOME_REFUSED)


def _stems(images: list[Path]) -> dict[Path, str]:
    """Each image's stem, numbered where an earlier image has it, so that no result replaces another."""
    own, taken, stems = {path.stem.casefold() for path in images}, set(), {}
    for path in dict.fromkeys(images):
        numbered = (name for n in count(2) if (name := f"{path.stem}-{n}").casefold() not in own)
        stems[path] = next(name for name in chain([path.stem], numbered) if name.casefold() not in taken)
        taken.add(stems[path].casefold())
    return stems
