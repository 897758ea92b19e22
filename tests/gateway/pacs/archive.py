"""A small PACS in the test's own process, and a scanner, both made with pynetdicom."""

from contextlib import contextmanager
from io import BytesIO

from pydicom import Dataset, dcmread
from pydicom.uid import ExplicitVRLittleEndian, OphthalmicTomographyImageStorage
from pynetdicom import AE, build_context, evt
from pypdf import PdfReader

from foveola.gateway.pacs.dimse import ECHO, FIND, GET, MOVE
from foveola.report.stage import Kind
from tests.gateway.servers import free_port


def modalities(objects):
    return sorted(one.Modality for one in objects)


def words(objects):
    """Of the latest PDF."""
    document = [one for one in objects if one.Modality == "DOC"][-1]
    pages = PdfReader(BytesIO(document.EncapsulatedDocument)).pages
    return " ".join(" ".join(page.extract_text() for page in pages).split())


class Archive:
    """It matches only on UIDs and dates, as a careless PACS might, and leaves out the `hidden` keys."""

    def __init__(self):
        self.port, self.server = free_port(), None
        self.address = f"PACS@127.0.0.1:{self.port}"
        self.scans, self.stored, self.given, self.statuses, self.hidden = [], [], [], {}, set()
        self.character_set = None  # of its answers to queries
        self.query_status = self.destination = self.limit = None
        self.limit_status, self.broken_studies = 0xFE00, set()
        self.before_giving = lambda: None

    def start(self, tls=None):
        ae = AE("PACS")
        for name in (ECHO, FIND, GET, MOVE, *(kind.sop_class for kind in Kind)):
            ae.add_supported_context(name)
        ae.add_supported_context(OphthalmicTomographyImageStorage, scu_role=True, scp_role=True)
        handlers = [(evt.EVT_C_FIND, self._find), (evt.EVT_C_GET, self._get), (evt.EVT_C_STORE, self._store)]
        handlers.append((evt.EVT_C_MOVE, self._move))
        self.server = ae.start_server(("127.0.0.1", self.port), False, tls, handlers)

    def stop(self):
        if self.server:
            self.server.shutdown()
        self.server = None

    def taken(self):
        """What was stored since the last call."""
        stored, self.stored = self.stored, []
        return stored

    def _matches(self, query):
        keys = [key for key in query.dir() if (key.endswith("InstanceUID") or key == "StudyDate")]
        return [one for one in self.scans if all(query.get(key) in ("", None, one.get(key)) for key in keys)]

    def _find(self, event):
        if self.query_status:
            yield self.query_status, None
            return
        if (query := event.identifier).StudyInstanceUID in self.broken_studies:
            yield 0xC000, None
            return
        for count, scan in enumerate(self._matches(query)):
            if count == self.limit:
                yield self.limit_status, None
                return
            match = Dataset()
            match.QueryRetrieveLevel = query.QueryRetrieveLevel
            match.update(
                {key: scan.get(key) for key in query.dir() if key in scan and key not in self.hidden}
            )
            if self.character_set:
                match.SpecificCharacterSet = self.character_set
            yield 0xFF00, match

    def _get(self, event):
        found = self._matches(event.identifier)
        self.given += found
        self.before_giving()
        yield len(found)
        yield from ((0xFF00, one) for one in found)

    def _move(self, event):
        yield (
            "127.0.0.1",
            self.destination,
            {"contexts": [build_context(OphthalmicTomographyImageStorage, ExplicitVRLittleEndian)]},
        )
        yield from self._get(event)

    def _store(self, event):
        dataset = dcmread(event.dataset_path)
        if not (status := self.statuses.get(dataset.Modality, 0)):
            self.stored.append(dataset)
        return status


@contextmanager
def calling(port, contexts, ae_title="SCANNER", **options):
    link = AE(ae_title).associate("127.0.0.1", port, contexts, "FOVEOLA", **options)
    try:
        yield link
    finally:
        link.release()


def push(port, *datasets, **options):
    """Each one's status, from one association."""
    kinds = {
        (one.SOPClassUID, one.file_meta.get("TransferSyntaxUID", ExplicitVRLittleEndian)) for one in datasets
    }
    with calling(port, [build_context(*kind) for kind in kinds], **options) as link:
        return [link.send_c_store(one).get("Status") for one in datasets]
