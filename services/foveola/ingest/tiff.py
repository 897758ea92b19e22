"""A multi-page TIFF, with one B-scan a page. Its resolution tags are a printer's, and are not used."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import ImageSequence

from foveola.domain.arrays import Bytes
from foveola.domain.errors import RefusedError
from foveola.domain.scan import MAX_BSCANS, check_size
from foveola.ingest import raster
from foveola.ingest.draft import Draft, versions
from foveola.ingest.image import grey, open_image
from foveola.ingest.intensity import to_bytes
from foveola.ingest.outcome import Doubtful, refusing
from foveola.ingest.series import Reading

DESCRIPTION = 270  # the tag in which ImageJ describes a stack


def claims(path: Path, head: bytes) -> bool:
    return path.suffix.lower() in (".tif", ".tiff")


def read(path: Path) -> Iterator[Reading]:
    try:
        with refusing("the TIFF is damaged or cut short"):
            draft = _draft(path)
    except RefusedError as error:
        yield Doubtful(str(path), str(error))
    else:
        yield from filter(None, [draft])


def _draft(path: Path) -> Draft | None:
    with open_image(path) as image:
        description = str(image.getexif().get(DESCRIPTION, ""))
        pages = [
            (page.height, page.width, page.mode)
            for page in islice(ImageSequence.Iterator(image), MAX_BSCANS + 1)
        ]
    if len(pages) == 1:
        return None
    shape = len(pages), pages[0][0], pages[0][1]
    check_size(*shape)
    raster.check_count(len(pages))
    if len(set(pages)) > 1:
        raise RefusedError("its pages differ in size or in bit depth")
    if "\nchannels=" in description:
        raise RefusedError("its pages are those of several channels; save the OCT channel alone")
    return Draft(
        source=str(path),
        files=versions(path),
        shape=shape,
        pixels=partial(_pixels, path.absolute()),
        maybe_other=True,
    )


def _pixels(path: Path) -> Bytes:
    with open_image(path) as image:
        return to_bytes(np.stack([grey(page) for page in ImageSequence.Iterator(image)]))
