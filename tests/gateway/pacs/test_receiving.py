import copy
import socket
import ssl
import tempfile
from queue import Queue

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset, uid
from pynetdicom import AE, build_context, evt

from foveola.domain.errors import FoveolaError
from foveola.gateway.pacs.dimse import COMMITMENT, COMMITMENT_INSTANCE, ECHO
from foveola.gateway.pacs.multipart import Parts
from foveola.gateway.pacs.peer import tls_context
from foveola.ingest.dicom_pixels import SYNTAXES
from foveola.report.dicom.fields import item
from foveola.runtime.errors import FullError
from foveola.runtime.settings import Settings
from tests.gateway.api import encoded, visit
from tests.gateway.certificates import make_certificates
from tests.gateway.pacs.archive import calling, modalities, push, words
from tests.gateway.pacs.test_sending import replaced, uids
from tests.gateway.servers import free_port, until

OCT = uid.OphthalmicTomographyImageStorage


def other(sop_class):
    dataset = visit(SOPClassUID=sop_class, SOPInstanceUID=uid.generate_uid())
    dataset.file_meta.MediaStorageSOPClassUID = sop_class
    return dataset


def test_oct_is_taken_in_every_syntax_that_is_decoded_and_never_made_lossy(hospital):
    offers = [
        *([syntax] for syntax in SYNTAXES),
        [uid.JPEGLSLossless],
        [uid.JPEG2000, uid.ExplicitVRLittleEndian],
    ]
    with calling(hospital.port, [build_context(OCT, offer) for offer in offers]) as link:
        assert [one.transfer_syntax[0] for one in link.accepted_contexts] == [
            *SYNTAXES,
            uid.ExplicitVRLittleEndian,
        ]


def test_a_caller_may_propose_as_many_contexts_as_dicom_allows(hospital):
    contexts = [build_context(f"1.2.276.0.75.9.{number}") for number in range(127)]
    with calling(hospital.port, [*contexts, build_context(OCT, uid.ExplicitVRLittleEndian)]) as link:
        assert (len(link.accepted_contexts), link.send_c_store(visit()).Status) == (128, 0)


def test_photos_and_private_objects_do_not_fail_the_association(hospital):
    packed, cut = visit(), visit("cut")
    packed.compress(uid.RLELossless, generate_instance_uid=False)
    del cut.PixelData
    sent = other(uid.OphthalmicPhotography8BitImageStorage), other("1.2.276.0.75.2.2.42.7"), cut, packed
    assert push(hospital.port, *sent) == [0, 0, 0xC000, 0]
    (scan,) = hospital.every("/scans")
    assert (scan["source"], scan["patient"]["issuer"]) == ("clinic", "STMARY")


def test_success_is_answered_only_once_a_scan_is_durable(hospital, monkeypatch):
    def full(*_, **__):
        raise FullError("a disk failed")

    monkeypatch.setattr(hospital.store, "put", full)
    assert (push(hospital.port, visit()), hospital.every("/scans")) == ([0xA700], [])


def test_a_transfer_past_the_limit_is_cut_off_and_leaves_no_file(open_hospital, tmp_path, monkeypatch):
    hospital = open_hospital(max_upload_mb=1)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert push(hospital.port, visit(), max_pdu=16384) == [None]
    until(lambda: not any(scratch.iterdir()), "the partial file to go")
    assert hospital.every("/scans") == []


def test_a_late_piece_revises_the_result(hospital, archive):
    whole, pieces = visit(), []
    size = whole.Rows * whole.Columns
    for number, frame in enumerate(whole.PerFrameFunctionalGroupsSequence):
        piece = copy.deepcopy(whole)
        piece.SOPInstanceUID, piece.InstanceNumber, piece.NumberOfFrames = uid.generate_uid(), number + 1, 1
        piece.PerFrameFunctionalGroupsSequence, piece.PixelData = (
            [frame],
            whole.PixelData[number * size :][:size],
        )
        pieces.append(piece)
    hospital.receive(*pieces[-2::-1])
    first = archive.taken()
    (scan,) = hospital.receive(pieces[-1])
    assert (scan["status"], replaced(archive.stored)) == ("measured", uids(first))
    named = [one.ReferencedSOPInstanceUID for one in archive.stored[0].SourceInstanceSequence]
    assert named == [piece.SOPInstanceUID for piece in pieces]


def test_beyond_loopback_only_listed_callers_connect_and_with_none_the_port_is_shut(
    open_hospital, monkeypatch
):
    assert push((hospital := open_hospital()).port, visit(), ae_title="ANYONE") == [0]
    assert hospital.every("/scans")[0]["patient"]["issuer"] == "local"
    monkeypatch.setattr(Settings, "on_loopback", False)
    assert not open_hospital(dicom_sources=None).is_open
    with pytest.raises(FoveolaError, match="without TLS"):
        open_hospital()
    port = open_hospital(allow_plaintext="dicom").port
    for title, host, is_let_in in (
        ("SCANNER", "127.0.0.2", True),
        ("PACS", "127.0.0.1", True),
        ("PACS", "127.0.0.2", False),
        ("ANYONE", "127.0.0.1", False),
    ):
        with calling(port, [build_context(ECHO)], title, bind_address=(host, 0)) as link:
            assert (link.is_established, link.is_rejected) == (is_let_in, not is_let_in)


def test_tls_works_both_ways_and_a_silent_caller_holds_nobody_up(open_hospital, archive, tmp_path):
    files = {f"dicom_{name}": path for name, path in make_certificates(tmp_path / "tls").items()}
    hospital = open_hospital('tls = true\nsend = ["grid"]', **files)
    archive.stop()
    archive.start(tls_context(hospital.hub.settings, serving=True))
    with socket.create_connection(("127.0.0.1", hospital.port)):
        assert push(hospital.port, visit(), tls_args=(tls_context(hospital.hub.settings), "localhost")) == [0]
    for tls_args in (None, (ssl.create_default_context(cafile=files["dicom_tls_ca"]), "localhost")):
        with calling(hospital.port, [build_context(ECHO)], tls_args=tls_args) as link:
            assert not link.is_established
    hospital.settle()
    assert modalities(archive.stored) == ["SR"]


@pytest.mark.parametrize("calls_back", [False, True])
def test_storage_commitment_covers_only_what_is_kept(open_hospital, calls_back):
    answers, port = Queue(), free_port()
    handlers = [(evt.EVT_N_EVENT_REPORT, lambda event: answers.put(event.event_information) or (0, None))]
    scanner = AE("SCANNER")
    scanner.add_supported_context(COMMITMENT, scu_role=True, scp_role=True)
    server = scanner.start_server(("127.0.0.1", port), False, evt_handlers=handlers)
    hospital = open_hospital("send = []", caller=f", port = {port}" * calls_back)
    push(hospital.port, *(sent := [visit(), other(uid.OphthalmicPhotography8BitImageStorage)]))
    listed = [
        item(ReferencedSOPClassUID=x.SOPClassUID, ReferencedSOPInstanceUID=x.SOPInstanceUID) for x in sent
    ]
    with calling(
        hospital.port, [build_context(COMMITMENT)], evt_handlers=[] if calls_back else handlers
    ) as link:
        asked = item(TransactionUID="1.2.3", ReferencedSOPSequence=listed)
        assert link.send_n_action(asked, 1, COMMITMENT, COMMITMENT_INSTANCE)[0].Status == 0
        hospital.settle()
        answer = answers.get(timeout=60)
    server.shutdown()
    assert (answer.TransactionUID, list(answer.ReferencedSOPSequence)) == ("1.2.3", listed[:1])
    assert [one.FailureReason for one in answer.FailedSOPSequence] == [0x0112]


def body(*parts):
    return (
        b"".join(b"--cut\r\nContent-Type: application/dicom\r\n\r\n" + part + b"\r\n" for part in parts)
        + b"--cut--"
    )


def stow(
    api, content, path="/dicomweb/studies", kind='multipart/related; type="application/dicom"; boundary=cut'
):
    return api.http.post(path, content=content, headers={"content-type": kind})


def test_stow_counts_as_the_source_that_lists_its_token(open_hospital, archive):
    hospital = open_hospital('send = ["pdf"]', source='tokens = ["router"]')
    sent = visit(PatientName="Müller^Jürgen", SpecificCharacterSet="ISO_IR 100")
    photo = encoded(other(uid.OphthalmicPhotography8BitImageStorage))
    response = stow(hospital.as_role("write", "router"), body(encoded(sent), photo, b"not DICOM"))
    answer = Dataset.from_json(response.json())
    assert (response.status_code, len(answer.ReferencedSOPSequence), len(answer.FailedSOPSequence)) == (
        202,
        2,
        1,
    )
    assert stow(hospital, body(upload := encoded(visit("uploaded")))).status_code == 200
    assert [scan["source"] for scan in hospital.settle()] == ["clinic", ""]
    assert [one.PatientName for one in archive.stored] == ["Müller^Jürgen"]
    assert "Müller, Jürgen" in words(archive.stored)
    assert stow(hospital, body(upload), "/dicomweb/studies/1.2.3").status_code == 409
    assert stow(hospital, body(upload)[:-100]).status_code == 400
    assert stow(hospital, upload, kind="application/dicom").status_code == 415
    assert stow(hospital.as_role("read"), body(upload)).status_code == 403


@given(
    st.lists(st.binary(), min_size=1, max_size=4),
    st.integers(1, 40),
    st.sampled_from([b"", b"a preamble\r\n"]),
)
def test_parts_come_out_whole_however_the_body_is_cut(tmp_path_factory, contents, step, preamble):
    whole = preamble + body(*contents)
    with Parts(b"cut", tmp_path_factory.mktemp("parts")) as parts:
        for start in range(0, len(whole), step):
            parts.write(whole[start : start + step])
    assert [path.read_bytes() for path in parts.paths] == contents


def test_a_private_object_is_accepted_in_a_syntax_that_is_not_decoded(hospital):
    private = other("1.2.276.0.75.2.2.42.7")
    del private.PixelData
    private.file_meta.TransferSyntaxUID = uid.JPEGLSLossless
    assert (push(hospital.port, private), hospital.every("/scans")) == ([0], [])


@pytest.mark.parametrize(
    ("issuers", "scans"), [(("", "STMARY"), 1), (("STMARY", ""), 1), (("", "ELSEWHERE"), 2)]
)
def test_a_copy_that_differs_only_by_naming_the_sources_issuer_is_a_repeat(hospital, issuers, scans):
    assert push(hospital.port, *(visit(IssuerOfPatientID=issuer) for issuer in issuers)) == [0, 0]
    assert len(hospital.every("/scans")) == scans
