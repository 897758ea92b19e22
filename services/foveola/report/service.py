"""The report stage as a service."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from io import BytesIO

from pydicom import Dataset, dcmread

from foveola.contracts.v1 import report_pb2 as pb
from foveola.contracts.v1 import scan_pb2
from foveola.domain.options import Center
from foveola.domain.scan import Eye, Scan, ScanInfo
from foveola.domain.series import Series
from foveola.domain.surfaces import Surfaces
from foveola.domain.threads import in_threads
from foveola.report import stage
from foveola.report.dicom.remarks import why_no_numbers
from foveola.report.quality import assess
from foveola.report.view import VisitView
from foveola.runtime.convert import from_message, to_message
from foveola.runtime.layout import ReportFiles
from foveola.runtime.payloads import Listed, Outline, load
from foveola.runtime.servicer import Servicer
from foveola.runtime.settings import Settings
from foveola.runtime.store import Store

REMEMBERED_EYES = 16  # a report's deliveries follow it at once


@dataclass(frozen=True)
class _Measured:
    """All that one report says."""

    listed: Listed
    result: stage.SeriesResult
    fellow: stage.SeriesResult | None
    caveat: str

    @cached_property
    def texts(self) -> tuple[str, str, str]:
        """Its thickness table, its trend table and its summary."""
        result, fellow = self.result, self.fellow
        visits = zip(self.listed.scan_ids, result.visits, strict=True)
        summary = stage.eye_summary(result, fellow)
        summary["visits"] = [{"scan_id": key} | stage.visit_summary(visit) for key, visit in visits]
        tables = stage.thickness_csv([result]), stage.trends_csv([result], [fellow])
        return *tables, json.dumps(summary, allow_nan=False)

    @property
    def digest(self) -> str:
        series = self.listed.series
        said = [(one.scan.info, one.review) for one in series.visits], series.others, series.excluded
        flags = [visit.quality for visit in self.result.visits]
        return sha256(repr((*self.texts, said, flags, self.caveat)).encode()).hexdigest()


class Service(Servicer):
    def __init__(self, settings: Settings, store: Store) -> None:
        super().__init__(settings, store)
        self._recent = deque[tuple[tuple[str, Center], list[stage.SeriesResult]]](maxlen=REMEMBERED_EYES)

    def Assess(self, request: pb.AssessRequest) -> pb.AssessResponse:
        outline = load(self.store, request.outline_key, Outline)
        quality = assess(outline.surfaces, outline.geometry, outline.traits, Eye(request.eye))
        return pb.AssessResponse(quality=to_message(quality, scan_pb2.Quality))

    def Render(self, request: pb.RenderRequest) -> pb.RenderResponse:
        measured = enumerate(self._measure(request))
        return pb.RenderResponse(
            reports=[self._render(request, f"{request.id_stem}{number}", one) for number, one in measured]
        )

    def DrawOverlay(self, request: pb.DrawOverlayRequest) -> pb.DrawOverlayResponse:
        scan = load(self.store, request.scan_key, Scan)
        surfaces = Surfaces.from_npz(self.store.get(request.surfaces_key))
        return pb.DrawOverlayResponse(jpeg=stage.render_overlay(scan.pixels, scan.geometry, surfaces))

    def BuildObjects(self, request: pb.BuildObjectsRequest) -> pb.BuildObjectsResponse:
        holding = (one for one in self._measure(request) if request.scan_id in one.listed.scan_ids)
        if not (one := next(holding, None)) or one.digest != request.digest:
            return pb.BuildObjectsResponse(stale=True)
        index, issue = one.listed.scan_ids.index(request.scan_id), from_message(request.issue, stage.Issue)
        series, result = _filed_as(one.listed.series, one.result, request.filed_as)
        pixels, sources, pdf = load(self.store, request.scan_key, Scan).pixels, self._headers(request), b""
        if stage.Kind.PDF in issue.kinds and not why_no_numbers(result.visits[index].quality):
            pdf = stage.visit_pdf(
                series,
                result,
                index,
                pixels,
                fellow=one.fellow,
                version=request.report_id,
                sign_off=issue.sign_off,
                caveat=one.caveat,
            )
        objects = stage.result_objects(series, result, index, sources, pdf, issue)
        return pb.BuildObjectsResponse(objects=self._keep(request.prefix, objects))

    def BuildNotice(self, request: pb.BuildNoticeRequest) -> pb.BuildNoticeResponse:
        sources, issue = self._headers(request), from_message(request.issue, stage.Issue)
        objects = stage.refusal_objects(sources, request.reason, issue)
        return pb.BuildNoticeResponse(objects=self._keep(request.prefix, objects))

    def _measure(self, request: pb.RenderRequest | pb.BuildObjectsRequest) -> list[_Measured]:
        listed, results = list[Listed](), list[stage.SeriesResult]()
        for key in request.series_keys:
            listed += (eye := load(self.store, key, list[Listed]))
            results += self._results(key, eye, Center(request.center))
        each = zip(listed, results, stage.find_fellows(results), strict=True)
        return [_Measured(*parts, request.caveat) for parts in each]

    def _results(self, key: str, eye: list[Listed], center: Center) -> list[stage.SeriesResult]:
        """A series' key is a hash of all that it is made from."""
        if not (results := dict(self._recent.copy()).get((key, center))):
            results = [stage.measure(one.series, center=center) for one in eye]
            self._recent.append(((key, center), results))
        return results

    def _headers(self, request: pb.BuildObjectsRequest | pb.BuildNoticeRequest) -> list[Dataset]:
        return [dcmread(BytesIO(content)) for content in load(self.store, request.headers_key, list[bytes])]

    def _keep(self, prefix: str, objects: Iterable[Dataset]) -> Iterator[pb.Built]:
        for number, dataset in enumerate(objects):
            self.store.put(key := f"{prefix}/{number}", stage.encode(dataset))
            uids = {"uid": dataset.SOPInstanceUID, "series_uid": dataset.SeriesInstanceUID}
            yield pb.Built(key=key, kind=stage.Kind.of(dataset), **uids)

    def _render(self, request: pb.RenderRequest, report_id: str, one: _Measured) -> pb.Rendered:
        listed, result = one.listed, one.result
        series, files = listed.series, ReportFiles(f"{request.prefix}/{report_id}")
        visits = dict(zip(listed.scan_ids, result.visits, strict=True))
        rendered = pb.Rendered(
            digest=one.digest,
            visits=[
                pb.ReportedVisit(
                    scan_id=key,
                    quality=to_message(visit.quality, scan_pb2.Quality),
                    gives_numbers=not why_no_numbers(visit.quality),
                )
                for key, visit in visits.items()
            ],
            headlines=filter(None, (one.caveat, *(headline.text for headline in result.trends.flags))),
        )
        if rendered.digest in request.known_digests:
            return rendered
        pixels = load(self.store, request.scan_keys[listed.scan_ids[-1]], Scan).pixels
        pdf = stage.render_pdf(
            series, result, pixels, fellow=one.fellow, version=report_id, caveat=one.caveat
        )
        texts = zip((files.thickness, files.trends, files.summary), one.texts, strict=True)
        contents = {files.pdf: pdf} | {key: text.encode() for key, text in texts}
        for key, visit in zip(listed.scan_ids, series.visits, strict=True):
            view = VisitView(
                geometry=visit.scan.geometry, placement=visits[key].placement, fundus=visit.fundus
            )
            contents |= {files.surfaces(key): visit.surfaces.to_npz(), files.view(key): view.to_npz()}
        in_threads(lambda item: self.store.put(*item), contents.items())
        rendered.id = report_id
        return rendered


def _filed_as(
    series: Series, result: stage.SeriesResult, named: scan_pb2.Patient
) -> tuple[Series, stage.SeriesResult]:
    """The same visits, under the ID that a study has for their patient."""

    def renamed(info: ScanInfo) -> ScanInfo:
        return replace(info, patient=replace(info.patient, id=named.id, issuer=named.issuer))

    visits = (replace(one, scan=replace(one.scan, info=renamed(one.scan.info))) for one in series.visits)
    numbers = (replace(one, info=renamed(one.info)) for one in result.visits)
    return replace(series, visits=tuple(visits)), replace(result, visits=tuple(numbers))
