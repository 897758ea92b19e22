"""Decode the frames of a DICOM file."""

from functools import partial

import libjpeg
import numpy as np
import openjpeg
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import as_pixel_options, get_decoder

from foveola.domain.arrays import Bytes, Ints
from foveola.domain.errors import RefusedError
from foveola.domain.jit import in_threads
from foveola.ingest.dicom_fields import integer, text
from foveola.ingest.intensity import to_bytes
from foveola.ingest.outcome import refusing

END_OF_IMAGE = b"\xff\xd9"  # in JPEG, JPEG-LS and JPEG 2000 alike
UNDECODABLE = "the compressed pixels cannot be decoded (damaged or scrambled); ask for a standard export"

# The fastest of pydicom's decoders for each compression. Pillow's JPEG decoder also releases the GIL.
_PLUGINS = {
    uid.JPEGBaseline8Bit: "pillow",
    uid.JPEGExtended12Bit: "pylibjpeg",
    uid.JPEGLossless: "pylibjpeg",
    uid.JPEGLosslessSV1: "pylibjpeg",
    uid.JPEG2000Lossless: "pylibjpeg",
    uid.JPEG2000: "pylibjpeg",
    uid.RLELossless: "pydicom",
}
SYNTAXES = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian, *_PLUGINS)


def check_pixel_format(dataset: Dataset) -> None:
    grey = text(dataset, "PhotometricInterpretation") in ("MONOCHROME1", "MONOCHROME2")
    if not grey or integer(dataset, "SamplesPerPixel") != 1:
        raise RefusedError("its pixels are not greyscale")
    if integer(dataset, "BitsAllocated") not in (8, 16) or integer(dataset, "PixelRepresentation") != 0:
        raise RefusedError("its pixels are not unsigned integers of 8 or 16 bits")


def read_pixels(dataset: Dataset) -> Bytes:
    """(B-scan, depth, A-scan), with strong reflections bright."""
    if not dataset.get("PixelData"):
        raise RefusedError("the file is cut short: its pixel data is incomplete")
    compressed = dataset.file_meta.TransferSyntaxUID in _PLUGINS
    pixels = _decompressed(dataset) if compressed else _uncompressed(dataset)
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        # 16-bit data seldom fills its range, so there the largest value in use is black.
        pixels = (255 if pixels.dtype == np.uint8 else pixels.max()) - pixels
    return to_bytes(pixels)


def _uncompressed(dataset: Dataset) -> Ints:
    frame_bytes = dataset.Rows * dataset.Columns * dataset.BitsAllocated // 8
    held, declared = len(dataset.PixelData) // frame_bytes, int(dataset.NumberOfFrames)
    if held < declared:
        raise RefusedError(f"the file is cut short: it holds {held} of {declared} B-scans")
    if len(dataset.PixelData) > declared * frame_bytes + 1:  # one byte may pad to an even length
        raise RefusedError(f"it holds more pixels than its {declared} frames of the declared size")
    return dataset.pixel_array


def _decompressed(dataset: Dataset) -> Ints:
    declared = int(dataset.NumberOfFrames)
    with refusing(f"the compressed pixel data is damaged, or does not hold the {declared} frames declared"):
        frames = list(generate_frames(dataset.PixelData, number_of_frames=declared))
    if len(frames) != declared:
        raise RefusedError(f"the header declares {declared} frames, but the pixel data holds {len(frames)}")
    options = as_pixel_options(dataset, number_of_frames=1)
    options.pop("extended_offsets", None)
    with refusing(UNDECODABLE):
        return np.stack(in_threads(partial(_decode, dataset.file_meta.TransferSyntaxUID, options), frames))


def _decode(syntax: uid.UID, options: dict[str, int], frame: bytes) -> Ints:
    if syntax != uid.RLELossless:
        # The decoders trust the frame's own size, and some fill a frame that ends early with grey.
        header = (openjpeg if syntax in uid.JPEG2000TransferSyntaxes else libjpeg).get_parameters(frame)
        if (header["rows"], header["columns"]) != (options["rows"], options["columns"]):
            raise RefusedError("a compressed frame is not of the size in the header")
        if not frame.rstrip(b"\0\xff").endswith(END_OF_IMAGE):
            raise RefusedError("a compressed frame is cut short or scrambled; ask for a standard export")
    pixels, _ = get_decoder(syntax).as_array(
        encapsulate([frame]), index=0, decoding_plugin=_PLUGINS[syntax], validate=True, raw=True, **options
    )
    return pixels
