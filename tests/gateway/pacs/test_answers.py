"""What a PACS's statuses mean, by PS3.4, PS3.7 and PS3.18."""

import httpx
import pytest
from pynetdicom import build_context

from foveola.domain.errors import RefusedError
from foveola.gateway.pacs.dimse import ECHO, associate
from foveola.gateway.pacs.peer import CutShortError, DownError, check_stored
from foveola.gateway.pacs.sources import Pacs, parse_address
from foveola.gateway.pacs.web import Web
from foveola.report.dicom.fields import item
from foveola.runtime.errors import UnavailableError
from foveola.runtime.settings import Settings
from tests.gateway.pacs.archive import calling


def outcome(storing, *arguments):
    try:
        storing(*arguments)
    except UnavailableError:
        return "again"
    except RefusedError:
        return "refused"
    return "stored"


@pytest.fixture
def web(monkeypatch):
    def answering(serve):
        monkeypatch.setattr(httpx.HTTPTransport, "handle_request", lambda _, request: serve(request))
        pacs = Pacs(url="http://127.0.0.1:1/web")
        return Web(Settings.read(), pacs, pacs.url)

    return answering


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        ([0x0000, 0x0001, 0x0107, 0x0111, 0x0116, 0xB000, 0xB006, 0xB007], "stored"),
        ([0x0110, 0x0213, 0xA700, 0xA7FF], "again"),
        ([0x0122, 0xA900, 0xC000, 0xFE00, 0xFF00, 0x1234], "refused"),
    ],
)
def test_c_store(statuses, expected):
    assert {outcome(check_stored, status) for status in statuses} == {expected}


def said(code, keyword, **attributes):
    listed = [item(ReferencedSOPInstanceUID="1.2.3", **attributes)]
    return httpx.Response(code, json=item(**{keyword: listed}).to_json_dict())


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (said(200, "ReferencedSOPSequence"), "stored"),
        (said(202, "ReferencedSOPSequence", WarningReason=0xB000), "stored"),
        (said(409, "FailedSOPSequence", FailureReason=0x0111), "stored"),
        (said(409, "FailedSOPSequence", FailureReason=0xA700), "again"),
        (said(202, "OtherFailuresSequence", FailureReason=0x0110), "again"),
        (httpx.Response(200, html="<p>Sign in</p>"), "again"),
        (httpx.Response(503), "again"),
        (said(202, "FailedSOPSequence"), "refused"),
        (said(409, "FailedSOPSequence", FailureReason=0xB007), "refused"),
        (httpx.Response(409), "refused"),
    ],
)
def test_stow(web, tmp_path, answer, expected):
    (path := tmp_path / "result.dcm").touch()
    assert outcome(web(lambda _: answer).store, path, "1.2") == expected


def test_a_qido_server_that_ignores_the_offset_cannot_hide_the_rest(web):
    page = [item(StudyInstanceUID="1.2.3").to_json_dict()]
    warning = {"warning": "299 pacs: There are 7 additional results that can be requested"}
    assert len(web(lambda _: httpx.Response(200, json=page)).find("STUDY", StudyInstanceUID="")) == 1
    with pytest.raises(CutShortError) as raised:
        web(lambda _: httpx.Response(200, json=page, headers=warning)).find("STUDY", StudyInstanceUID="")
    assert len(raised.value.matches) == 1


def test_an_id_is_percent_encoded_in_a_query(web):
    asked = []
    web(lambda request: asked.append(str(request.url)) or httpx.Response(204)).find(
        "STUDY", PatientID="A 1+&é"
    )
    assert asked[0].startswith("http://127.0.0.1:1/web/studies?PatientID=A%201%2B%26%C3%A9&")


def test_a_busy_pacs_is_not_taken_for_one_that_does_not_know_us(archive):
    archive.server.ae.maximum_associations = 1
    with calling(archive.port, [build_context(ECHO)]), pytest.raises(DownError, match="too busy"):
        associate(Settings.read(), parse_address(archive.address), [build_context(ECHO)], tls=False)
