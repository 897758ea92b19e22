"""Each stage's call for one scan, timed by the caller, over gRPC and in process. A part of `services`."""

from time import perf_counter

from benchmarks.tables import table
from benchmarks.timing import SIZES, write_scans
from foveola.contracts.v1 import ingest_pb2, model_pb2, preprocess_pb2, report_pb2, segment_pb2
from foveola.domain.threads import single_core_blas
from foveola.runtime.client import local_stages, remote_stages
from foveola.runtime.layout import Work
from foveola.runtime.settings import Settings
from foveola.runtime.store import open_store


def chain(stages, store, path, prefix):
    """Seconds, by call. Each reads its input from the store, and writes its result there."""
    work, original, series, times = Work(prefix), f"{prefix}/original", f"{prefix}/series", {}
    settings, model = Settings(), stages.model.Describe(model_pb2.DescribeRequest())

    def call(stub, name, messages, **fields):
        start = perf_counter()
        response = getattr(stub, name)(getattr(messages, f"{name}Request")(**fields))
        times[f"`{name}`"] = perf_counter() - start
        return response

    store.put(original, path)
    files = [{"key": original, "name": path.name}]
    info = call(stages.ingest, "Read", ingest_pb2, files=files, scan_key=work.scan).info
    flat, evidence = {"flat_key": work.flat}, {"evidence_key": work.evidence}
    single, outline = {"single_key": work.single}, {"outline_key": work.outline}
    call(stages.preprocess, "Flatten", preprocess_pb2, scan_key=work.scan, method=model.method, **flat)
    call(stages.model, "Weigh", model_pb2, model=model.model, **flat, **evidence)
    call(stages.segment, "SegmentScan", segment_pb2, **flat, **evidence, **single, **outline)
    quality = call(stages.report, "Assess", report_pb2, eye=info.eye, **outline).quality
    visits = [segment_pb2.Visit(scan_id="only", info=info, quality=quality, **single)]
    call(
        stages.segment,
        "JoinVisits",
        segment_pb2,
        visits=visits,
        temporal=settings.temporal,
        series_key=series,
    )
    inputs = {"series_keys": [series], "scan_keys": {"only": work.scan}, "center": settings.center}
    (report,) = call(stages.report, "Render", report_pb2, prefix=prefix, id_stem="report", **inputs).reports
    assert report.visits[0].gives_numbers
    return times | {"All": sum(times.values())}


def calls(folder, _, cluster):
    local, bucket = open_store(folder / "store"), cluster.backing.s3.bucket(cluster.env["FOVEOLA_STORE"])
    targets = {f"{stage}_target": f"127.0.0.1:{port}" for stage, port in cluster.ports.items()}
    ways = (remote_stages(Settings(**targets)), bucket), (local_stages(Settings(), local), local)
    with single_core_blas():
        _, *columns = [  # the first loads the compiled code and opens the channels
            [chain(*way, path, f"calls/{number}") for way in ways]
            for number, bscans in enumerate((SIZES[0], *SIZES))
            for path in write_scans(folder, 1, one_eye=True, bscans=bscans)
        ]
    table(
        ("Seconds over gRPC / in process", *(f"{bscans} B-scans" for bscans in SIZES)),
        ((name, *(f"{far[name]:.2f} / {near[name]:.2f}" for far, near in columns)) for name in columns[0][0]),
    )
