"""What holds for every format."""

import struct
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from foveola.api import analyze_scans
from foveola.domain.errors import RefusedError
from foveola.domain.scan import Scan
from foveola.ingest.stage import Found, find_scans, read_scan
from foveola.lab.dicom_writer import to_dataset
from tests.ingest.files import EVEN_MM, INFO, assert_same_scan, refusal, small_scan
from tests.ingest.writers import FORMATS, describe, write

SINGLE_FILES = ("vol", "e2e", "fda", "img", "tiff", "nifti")


def cropped(read, scan):
    return replace(read, pixels=read.pixels[:, : scan.pixels.shape[1]])


def turned(scan, *, bscans=1, ascans=1):
    """The same eye, stored with its B-scans or its A-scans in the other order."""
    geometry = scan.geometry
    starts_mm = geometry.points_mm[::bscans, ::ascans][:, 0]
    geometry = replace(geometry, starts_mm=starts_mm, direction=tuple(ascans * np.array(geometry.direction)))
    return Scan(pixels=scan.pixels[::bscans, :, ::ascans].copy(), geometry=geometry, info=scan.info)


@pytest.fixture(scope="module")
def healthy(data):
    scan = read_scan(data / "dicom")
    return replace(scan, info=replace(scan.info, uid=""))


@pytest.mark.parametrize("name", FORMATS)
def test_all_eight_orientations_give_the_same_pixels_at_the_same_places(tmp_path, name):
    for angle_deg in (0, 90, 180, 270):
        for order in (1, -1):
            scan = small_scan(angle_deg=angle_deg, across_mm=EVEN_MM[::order])
            read = read_scan(*write(name, tmp_path / f"{angle_deg}{order}", scan))
            assert_same_scan(cropped(read, scan), scan, within_mm=1e-4)
            assert read.info.eye is INFO.eye
            if name not in ("tiff", "images", "nifti"):
                assert (read.info.patient.id, read.info.acquired) == ("007", INFO.acquired)


@pytest.mark.parametrize("name", FORMATS)
def test_the_real_volume_survives_every_format(tmp_path, healthy, name):
    """The chain sees only the scan, so equal scans have equal sectors."""
    scan = turned(healthy, bscans=-1, ascans=-1)
    if name == "fda":  # JPEG 2000 is slow to write
        geometry = replace(scan.geometry, starts_mm=scan.geometry.starts_mm[22:27])
        scan = Scan(pixels=scan.pixels[22:27], geometry=geometry, info=scan.info)
    assert_same_scan(cropped(read_scan(*write(name, tmp_path, scan)), scan), scan, within_mm=0.001)


def test_the_real_volume_has_the_same_sectors_however_it_is_stored(tmp_path, healthy):
    def sectors_um(scan):
        return analyze_scans([scan])[0].result.visits[0].thickness.um

    expected = sectors_um(healthy)
    assert np.isfinite(expected).mean() > 0.9
    for name, scan in (("e2e", turned(healthy, ascans=-1)), ("img", turned(healthy, bscans=-1))):
        np.testing.assert_allclose(sectors_um(read_scan(*write(name, tmp_path, scan))), expected, atol=1)


@pytest.mark.parametrize("name", [name for name, (_, lacks) in FORMATS.items() if lacks])
def test_what_a_format_does_not_record_is_asked_for_and_never_assumed(tmp_path, scan, name):
    path, given = write(name, tmp_path, scan)
    for fact in given.known:
        with pytest.raises(RefusedError, match=f"give --{fact.replace('_', '-')}, or a --visits table"):
            read_scan(path, replace(given, **{fact: None}))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"axial_um": 0.0039}, "axial spacing of 0.0039 µm is not plausible"),
        ({"lateral_um": 600}, "not plausible"),
        ({"bscan_step_um": 0.12}, "between B-scans is not plausible"),
        ({"bscan_step_um": float("nan")}, "not plausible"),
        ({"bscan_direction": "nasal-to-temporal"}, "right angles"),
    ],
)
def test_an_absurd_layout_is_refused(tmp_path, scan, change, cause):
    path, given = write("tiff", tmp_path, scan)
    with pytest.raises(RefusedError, match=cause):
        read_scan(path, replace(given, **change))


@pytest.mark.parametrize(("eye", "x"), [("OD", 1), ("OS", -1)])
def test_nasal_is_on_the_right_in_a_right_eye(tmp_path, scan, eye, x):
    path, given = write("tiff", tmp_path, scan)
    read = read_scan(path, replace(given, eye=eye, ascan_direction="temporal-to-nasal"))
    assert read.geometry.direction == (x, 0)


@pytest.mark.parametrize("name", SINGLE_FILES)
def test_a_cut_file_is_refused(tmp_path, scan, name):
    path, given = write(name, tmp_path, scan)
    content = path.read_bytes()
    for size in (*range(0, len(content) - 40, len(content) // 23), 3):
        path.write_bytes(content[:size])
        with pytest.raises(RefusedError):
            read_scan(path, given)


@pytest.mark.parametrize("name", SINGLE_FILES)
def test_a_file_replaced_after_it_was_found_is_refused(tmp_path, scan, name):
    path, given = write(name, tmp_path, scan)
    (found,) = find_scans([path], given=given)
    path.write_bytes(path.read_bytes() + b"\0")
    with pytest.raises(RefusedError, match="changed"):
        found.load()


@pytest.mark.parametrize("name", ["vol", "e2e", "fda", "tiff", "nifti", "concatenation"])
def test_damage_gives_a_scan_or_a_refusal_in_little_memory(tmp_path, scan, name):
    path, given = write(name, tmp_path, scan)
    file = min(path.iterdir()) if path.is_dir() else path
    content, rng, refused = np.fromfile(file, np.uint8), np.random.default_rng(1), 0
    # Headers are where the zeros are; these pixels have few.
    places = np.flatnonzero(np.convolve(content == 0, np.ones(4), "same") % 4)
    tracemalloc.start()
    for _ in range(60):
        damaged = content.copy()
        for at in rng.choice(places, 3):
            damaged[at : at + rng.integers(1, 5)] = rng.choice([0, 0x7F, 0xFF, rng.integers(256)])
        damaged.tofile(file)
        try:
            assert len(read_scan(path, given).pixels) >= 5
        except RefusedError:
            refused += 1
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert refused > 3
    # pydicom reserves the length that an element declares, but never touches more than the file holds.
    assert peak < 64 * 2**20 or name == "concatenation"


def declare(name, folder, bscans, depth, ascans):
    """A file that declares a size, with a hole where its pixels would be."""
    scan = small_scan(across_mm=np.arange(6) * 0.01)
    path, _ = write(name, folder, scan)
    content = bytearray(path.read_bytes())
    if name == "nifti":
        struct.pack_into("<3h", content, 42, ascans, depth, bscans)
        content = content[:352]
    elif name == "img":
        path, content = path.rename(path.with_stem(path.stem.replace("48x6", f"{ascans}x{bscans}"))), b""
    elif name == "vol":
        struct.pack_into("<3i", content, 12, ascans, bscans, depth)
    elif name == "fda":
        struct.pack_into("<3I", content, content.index(b"@IMG_JPEG") + 22, ascans, depth, bscans)
    elif name == "e2e":
        content = content.replace(struct.pack("<3I", 40 * 48, 40, 48), struct.pack("<3I", 0, depth, ascans))
    elif name == "tiff":
        content = content.replace(
            struct.pack("<2H2I", 256, 4, 1, 48), struct.pack("<2H2I", 256, 4, 1, ascans)
        )
    else:
        dataset = to_dataset(scan)
        dataset.NumberOfFrames, dataset.Rows, dataset.Columns = bscans, depth, ascans
        del dataset.PerFrameFunctionalGroupsSequence, dataset.SharedFunctionalGroupsSequence
        dataset.save_as(path, enforce_file_format=True)
        content = path.read_bytes()
    with path.open("wb") as file:
        file.write(content)
        if name in ("nifti", "img"):
            file.truncate(len(content) + bscans * depth * ascans)
    return path


@pytest.mark.parametrize("name", [*SINGLE_FILES, "dicom"])
def test_a_size_past_the_limits_is_refused_before_any_pixel_is_read(tmp_path, name):
    path = declare(name, tmp_path, 512, 1024, 9000)
    tracemalloc.start()
    reason = refusal(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert "past the limit" in reason
    assert peak < 8 * 2**20


@pytest.mark.parametrize("name", ["img", "nifti", "dicom"])
def test_a_cube_of_512_by_1024_by_1024_is_within_the_limits(tmp_path, scan, name):
    path = declare(name, tmp_path, 512, 1024, 1024)
    given = replace(describe(scan), lateral_um=10.0, bscan_step_um=50.0)
    if name == "nifti":  # its coarsest axis is that of the B-scans
        with path.open("r+b") as file:
            file.seek(80)
            file.write(struct.pack("<3f", 0.01, 0.003872, 0.05))
    (found,) = find_scans([path], given=given)
    assert isinstance(found, Found)
    assert (found.geometry.bscans, found.geometry.ascans) == (512, 1024)
