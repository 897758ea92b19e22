"""The six services against `foveola serve`, by REST, DICOM and gRPC, with every process on this machine.

Name any of `volumes`, `sizes`, `calls`, `visits`, `batch` and `listing` to run only those.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
from sqlalchemy import insert, text

from benchmarks.calls import calls
from benchmarks.tables import chosen, formatted, table
from benchmarks.timing import EYES, SIZES, copy_as_others, seconds, write_scans
from foveola.gateway.backup import Stored
from foveola.gateway.catalogue.database import Catalogue
from foveola.gateway.catalogue.tables import PatientRow, ReportRow, ScanRow, VisitRow
from tests.gateway.api import Api
from tests.gateway.pacs.orthanc import storescu
from tests.gateway.servers import Backing, Cluster, Serve, until

SCANS, VISITS = 100_000, 4
FORMS = "`foveola serve`", "Six services"
PATIENCE_S = 900


def upload(api, paths):
    for path in paths:
        api.add(path.read_bytes())


def store(port, paths):
    assert storescu(port, *paths).wait() == 0


def to_values(form, paths, send=None):
    """The seconds from sending the scans until all their values can be read."""
    api = Api(form.url)

    def newest(count):
        return api.get("/scans", limit=count)["items"]

    def is_done():
        return not api.get("/scans", status="queued", limit=1)["items"]

    def work():
        (send or partial(upload, api))(paths)
        until(is_done, "the scans", PATIENCE_S, 0.03 * len(paths) ** 0.5)

    before, taken = newest(1), seconds(work)
    assert all(scan["status"] == "measured" and scan not in before for scan in newest(len(paths)))
    return taken


def show(title, times, style):
    table((title, *FORMS, "The difference"), (row(name, pair, style) for name, pair in times.items()))


def row(name, pair, style):
    return name, *formatted((*pair, pair[1] - pair[0]), style, " s")


def volumes(folder, *forms):
    paths = copy_as_others(folder, write_scans(folder, 4, one_eye=False), 10)
    each = [[to_values(form, [path]) for form in forms] for path in paths]
    show("One volume at a time, by REST", {"The median of ten": np.median(each, axis=0)}, ".2f")


def sizes(folder, serve, cluster):
    ports = serve.dicom_port, cluster.processes["gateway"].env["FOVEOLA_DICOM_PORT"]
    times = {}
    for bscans in SIZES:
        paths = write_scans(folder, 1, one_eye=True, bscans=bscans)
        copies = copy_as_others(folder, paths, 1)
        times[bscans] = [to_values(form, paths) for form in (serve, cluster)] + [
            to_values(form, copies, partial(store, port))
            for form, port in zip((serve, cluster), ports, strict=True)
        ]
    rows = [(bscans, *formatted(own, ".1f", " s")) for bscans, own in times.items()]
    rows.append((f"{SIZES[-1]} over 49", *formatted(np.divide(times[SIZES[-1]], times[49]), ".1f", " ×")))
    table(("B-scans", *(f"{form}, {door}" for door in ("REST", "C-STORE") for form in FORMS)), rows)


def visits(folder, *forms):
    paths = write_scans(folder, 21, one_eye=True)
    cases = {
        "5 at once": copy_as_others(folder, paths, 5, one_eye=True),
        "20 at once": paths[:20],
        "A 21st": paths[20:],
    }
    times = {name: [to_values(form, own) for form in forms] for name, own in cases.items()}
    show("Visits of one eye, by REST", times, ".1f")


def batch(folder, *forms):
    paths = copy_as_others(folder, write_scans(folder, 4, one_eye=False), EYES)
    each = np.array([to_values(form, paths) for form in forms]) / EYES
    rows = row("Each", each, ".2f"), ("An hour", *formatted(np.round(3600 / each, -2), ",.0f"))
    table((f"{EYES} eyes at once, by REST", *FORMS, "The difference"), rows)


def fill(catalogue):
    """A fifth are flagged, and all but a few of the oldest are signed: the longest search for the queue."""
    eyes = range(SCANS // VISITS)
    patient = {"issuer": ""}
    scan = {"source": "", "bulk": False, "series": 1, "given": {}, "study_uid": "", "name": "", "eye": "OD"}
    report = {"eye": "OD", "version": 1, "model": "", "digest": "", "prefix": "", "headlines": []}
    tables = {
        PatientRow: [
            patient | {"id": f"{n:024x}", "patient_id": f"P{n}", "name": f"Name{n}, Given"} for n in eyes
        ],
        ScanRow: [
            scan
            | {"id": f"{n:024x}", "uid": str(n), "owner_id": f"{n // VISITS:024x}", "status": "measured"}
            | {"verdict": "good" if n % 5 else "review"}
            for n in range(SCANS)
        ],
        ReportRow: [
            report | {"id": f"{n:024x}", "owner_id": f"{n:024x}", "signed_by": "admin" if n > 9 else None}
            for n in eyes
        ],
        VisitRow: [
            {"report_id": f"{n // VISITS:024x}", "position": n % VISITS, "scan_id": f"{n:024x}"}
            for n in range(SCANS)
        ],
    }
    with catalogue.write() as tx:
        for kind, rows in tables.items():
            tx.execute(insert(kind), rows)
        if catalogue.engine.name == "postgresql":
            tx.execute(text("ANALYZE"))  # as autovacuum would have done on the way
    return tables[ScanRow][SCANS // 2]


def listing_ms(form, catalogue):
    http = Api(form.url).http

    def ms(path, body=None):
        def ask():
            http.request("POST" if body else "GET", path, json=body).raise_for_status()

        return f"{1000 * np.median([seconds(ask) for _ in range(9)]):.0f} ms"

    before, middle = ms("/scans"), fill(catalogue)
    return {
        "The newest scans, before those were added": before,
        "The newest scans": ms("/scans"),
        "Scans from halfway": ms(f"/scans?cursor={middle['id']}"),
        "Failed scans": ms("/scans?status=failed"),
        "One patient's scans": ms(f"/scans?patient={middle['owner_id']}"),
        "Patients": ms("/patients"),
        "Current reports": ms("/reports?current=true"),
        "A search for a patient who is not there": ms("/patients/search", {"text": "nobody"}),
    }


def listing(_, serve, cluster):
    alone = listing_ms(serve, Stored.in_folder(serve.data).catalogue)
    six = listing_ms(cluster, Catalogue(cluster.env["FOVEOLA_DATABASE"]))
    title = f"A page of 100, among {SCANS:,} scans of {SCANS // VISITS:,} patients"
    table((title, *FORMS), ((name, alone[name], six[name]) for name in alone))


def main(here):
    parts = chosen(volumes, sizes, calls, visits, batch, listing)
    with (
        Backing(here) as backing,
        Cluster(Path(mkdtemp(dir=here)), backing) as cluster,
        Serve(Path(mkdtemp(dir=here))) as serve,
    ):
        for part in parts:
            with TemporaryDirectory() as own:
                part(Path(own), serve, cluster)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
