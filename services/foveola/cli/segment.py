"""`foveola segment`."""

from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foveola.cli import terminal
from foveola.cli.terminal import (
    DeviceOption,
    MethodOption,
    ModelOption,
    OutOption,
    Spacing,
    SpacingOption,
    complain,
    say,
)
from foveola.domain.errors import refusal_reason
from foveola.domain.options import Options

if TYPE_CHECKING:
    from foveola.domain.arrays import Bytes
    from foveola.domain.geometry import Geometry
    from foveola.domain.quality import Quality

LINE_SUFFIXES = (".vol", ".e2e", ".fda")


def segment(
    images: Annotated[
        list[Path],
        typer.Argument(
            metavar="IMAGE", help="B-scans: PNG, JPEG, TIFF, BMP, or line scans as .vol, .e2e or .fda."
        ),
    ],
    out: OutOption,
    spacing_um: SpacingOption = None,  # a scanner's own file needs none
    method: MethodOption = Options.method,
    device: DeviceOption = Options.device,
    model: ModelOption = None,
) -> None:
    """Find the nine boundaries in single B-scans."""
    if not spacing_um and any(path.suffix.lower() not in LINE_SUFFIXES for path in images):
        raise typer.BadParameter(
            "an image file records no spacing; give one in µm, such as 3.87,11.4", param_hint="--spacing-um"
        )
    stems, refused = _stems(images), 0
    with terminal.progress_bar("Segmenting") as progress:
        terminal.load("foveola.pipeline")
        from foveola.batch.files import make_folder, write_whole
        from foveola.domain.threads import ahead, cores
        from foveola.model.stage import load_model
        from foveola.pipeline import segment_line
        from foveola.report.stage import OVERLAY_SUFFIX, render_overlay

        loaded = load_model(method, device, model)
        make_folder(out)

        def one(path: Path) -> "Quality":
            pixels, geometry = _read(path, spacing_um)
            found = segment_line(pixels, geometry, loaded)
            overlay = render_overlay(pixels, geometry, found)
            write_whole(out / f"{stems[path]}.npz", found.to_npz())
            write_whole(out / f"{stems[path]}-overlay{OVERLAY_SUFFIX}", overlay)
            return found.quality

        for done, (work, (path, stem)) in enumerate(
            zip(ahead(one, stems, threads=cores()), stems.items(), strict=True)
        ):
            progress(done, len(stems))
            try:
                quality = work.result()
            except Exception as error:
                complain(f"Refused {path}: {refusal_reason(error)}")
                refused += 1
                continue
            if stem != path.stem:
                complain(f"Another image has the same name, so {path} is written as {stem}.npz")
            if quality.flags:
                complain(f"{quality.verdict.capitalize()} {path}: {', '.join(quality.flags)}")
    say(f"Segmented {len(stems) - refused} of {len(stems)} images into {out}")
    if refused:
        raise typer.Exit(terminal.SOME_REFUSED)


def _read(path: Path, spacing: Spacing | None) -> "tuple[Bytes, Geometry]":
    from foveola.domain.geometry import Geometry
    from foveola.ingest.image import read_image
    from foveola.ingest.stage import Given, read_line

    if spacing is None or path.suffix.lower() in LINE_SUFFIXES:
        line = read_line(path, Given(**vars(spacing)) if spacing else None)
        return line.pixels(), line.geometry
    image = read_image(path)
    return image[None], Geometry.bscan(image.shape[1], **vars(spacing))


def _stems(images: list[Path]) -> dict[Path, str]:
    """Each image's stem, numbered where an earlier image has it, so that no result replaces another."""
    own, taken, stems = {path.stem.casefold() for path in images}, set(), {}
    for path in dict.fromkeys(images):
        numbered = (name for n in count(2) if (name := f"{path.stem}-{n}").casefold() not in own)
        stems[path] = next(name for name in chain([path.stem], numbered) if name.casefold() not in taken)
        taken.add(stems[path].casefold())
    return stems
