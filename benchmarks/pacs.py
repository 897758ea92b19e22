"""From `storescu` of a fourth visit until its four-visit report is in an Orthanc that held the other three.

The baseline is `foveola analyze --dicom` on the same four files. It all runs in a private network.
"""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from pydicom import dcmread
from pydicom.uid import generate_uid

from benchmarks.tables import table
from benchmarks.timing import command, write_scans
from tests.gateway.api import Api, encoded
from tests.gateway.pacs.archive import words
from tests.gateway.pacs.orthanc import Orthanc, is_private, privately, sources_toml, storescu
from tests.gateway.servers import Serve, until

RUNS, OBJECTS = 3, 6
WAYS = {"GET": "By C-GET", "MOVE": "By C-MOVE", "WEB": "By DICOMweb"}


def renamed(path, patient_id):
    dataset = dcmread(path)
    dataset.PatientID = patient_id
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        setattr(dataset, keyword, generate_uid())
    return dataset


def fourth_visit(folder, serve, pacs, paths, way):
    """The seconds until all six objects are stored."""
    patient_id = f"{way}-{time.time_ns()}"
    *earlier, fourth = (renamed(path, patient_id) for path in paths)
    for dataset in earlier:
        pacs.add(dataset)
    (folder / "fourth.dcm").write_bytes(encoded(fourth))
    start = time.perf_counter()
    storescu(serve.dicom_port, folder / "fourth.dcm", ae_title=way).wait()
    until(
        lambda: len(pacs.find(StudyInstanceUID=fourth.StudyInstanceUID)) >= OBJECTS,
        "the results",
        every_s=0.1,
    )
    seconds = time.perf_counter() - start
    Api(serve.url).settle()
    results = pacs.results(PatientID=patient_id)
    if len(results) != OBJECTS or "Latest of 4 visits" not in words(results):
        sys.exit(f"{WAYS[way]}: the PACS does not hold exactly one four-visit report")
    return seconds


def main(folder):
    paths = write_scans(folder, 4, one_eye=True)
    baseline = min(command("analyze", *paths, "--dicom", "--out", folder / f"{n}")[0] for n in (1, 2))
    serve = Serve(folder, dicom_sources=folder / "sources.toml")
    pacs = Orthanc(folder / "pacs", serve.dicom_port, UnknownSopClassAccepted=True)
    destinations = {
        way: f'address = "{pacs.address}", retrieve = ["{way.lower()}"]' for way in ("GET", "MOVE")
    }
    (folder / "sources.toml").write_text(
        sources_toml(destinations | {"WEB": f'url = "{pacs.url}/dicom-web"'})
    )
    with pacs, serve:
        taken = {"The first after the start, by C-GET": [fourth_visit(folder, serve, pacs, paths, "GET")]}
        for way, name in WAYS.items():
            taken[name] = [fourth_visit(folder, serve, pacs, paths, way) for _ in range(RUNS)]
    taken["`foveola analyze --dicom` on the same four files"] = [baseline]
    table(
        ("From `storescu` of a fourth visit to its results in Orthanc", "Time", "Over the command's"),
        ((name, f"{median(own):.1f} s", f"{median(own) / baseline:.2f} ×") for name, own in taken.items()),
    )


if __name__ == "__main__":
    if not is_private():
        sys.exit(subprocess.call(privately(sys.executable, "-m", "benchmarks.pacs")))
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
