from time import time

import numpy as np
import pytest
from pynetdicom import build_context, build_role
from sqlalchemy import func, select

from foveola.domain.scan import Eye
from foveola.gateway.backup import Stored, copy_installation
from foveola.gateway.catalogue import pacs_tables
from foveola.gateway.catalogue.database import Catalogue
from foveola.gateway.catalogue.tables import JobRow, ReportRow, ScanRow
from foveola.gateway.jobs import leases
from foveola.gateway.jobs.queue import REPORT, Lane, enqueue, finishing
from foveola.gateway.pacs import dimse
from foveola.gateway.repairs import unreport
from foveola.gateway.signing import sign_off
from foveola.report.dicom.fields import instance, item
from foveola.report.stage import Reference, measure
from tests.gateway.api import visit
from tests.gateway.pacs.archive import calling, modalities, push, words


def uids(objects):
    return {one.SOPInstanceUID for one in objects}


def replaced(objects):
    studies = (study for one in objects for study in one.get("PredecessorDocumentsSequence", ()))
    series = (one for study in studies for one in study.ReferencedSeriesSequence)
    return {old.ReferencedSOPInstanceUID for one in series for old in one.ReferencedSOPSequence}


def studies(objects):
    return {one.StudyInstanceUID for one in objects}


def sign(hospital):
    (report,) = hospital.every("/reports", current=True)
    with hospital.catalogue.write() as tx:
        sign_off(hospital.hub, tx, tx.get_one(ReportRow, report["id"]), "Dr Müller")
    hospital.settle()


def correct(hospital, scan):
    with hospital.catalogue.write() as tx:
        tx.get_one(ScanRow, scan["id"]).review = {"fovea_mm": [0.1, 0.0]}
        enqueue(hospital.hub, tx, REPORT, scan["patient"]["id"])
    hospital.settle()


def test_a_later_visit_leaves_older_studies_alone_and_a_withdrawal_reaches_all_that_it_touches(
    hospital, archive
):
    first, second = visit(year=0), visit(year=1)
    (scan,) = hospital.receive(first)
    of_first = archive.taken()
    assert [one.VerificationFlag for one in of_first] == ["UNVERIFIED"] * 2
    hospital.receive(second)
    hospital.post("/remeasure")
    hospital.receive(first, second)
    of_second = archive.taken()
    assert (modalities(of_second), studies(of_second)) == (["DOC", "SR"], {second.StudyInstanceUID})
    assert "Latest of 2 visits" in words(of_second)

    hospital.post(f"/scans/{scan['id']}/withdraw", reason="it shows Mrs Other")
    hospital.settle()
    (notice,), revised = (
        [one for one in archive.stored if studies([one]) == studies([x])] for x in (first, second)
    )
    assert (replaced([notice]), replaced(revised)) == (uids(of_first), uids(of_second))
    assert "withdrawn" in words([notice])
    assert "Mrs Other" not in words([notice])
    assert "Latest of" not in words(revised)


def test_a_moved_scan_gets_a_notice_until_it_is_moved_back_and_a_merged_one_keeps_its_id(hospital, archive):
    (scan,) = hospital.receive(visit())
    sent = archive.taken()
    other = hospital.post(f"/scans/{scan['id']}/move", patient_id="MRN-OTHER")["patient"]
    hospital.settle()
    (notice,) = archive.taken()
    assert (notice.PatientID, replaced([notice])) == ("MRN-77031", uids(sent))
    assert "another patient or eye" in words([notice])
    hospital.post(f"/scans/{scan['id']}/move", patient=scan["patient"]["id"])
    hospital.settle()
    assert notice.SOPInstanceUID in replaced(archive.taken())

    hospital.post(f"/patients/{scan['patient']['id']}/merge", into=other["id"])
    hospital.receive(visit(year=1))
    assert [one.PatientID for one in archive.stored] == ["MRN-77031"] * 2
    assert "Latest of 2 visits" in words(archive.stored)
    assert "MRN-OTHER" not in words(archive.stored)


def test_a_sign_off_and_a_correction_each_make_a_revision(hospital, archive):
    (scan,) = hospital.receive(visit())
    automatic = archive.taken()
    hospital.age(2 * 86400)  # the series that the report was made from is gone
    sign(hospital)
    signed = archive.taken()
    assert ([one.VerificationFlag for one in signed], replaced(signed)) == (["VERIFIED"] * 2, uids(automatic))
    assert "signed by Dr Müller" in words(signed)
    correct(hospital, scan)
    assert [one.VerificationFlag for one in archive.stored] == ["UNVERIFIED"] * 2
    assert replaced(archive.stored) == uids(signed)


def test_names_reach_the_pacs_as_the_scanner_wrote_them(hospital, archive):
    names = {
        "Müller^Jürgen": "ISO_IR 100",
        "Παπαδόπουλος^Νίκος": "ISO_IR 192",
        "Yamada^Tarou=山田^太郎=やまだ^たろう": ["", "ISO 2022 IR 87"],
    }
    hospital.receive(
        *(
            visit(f"MRN-{len(name)}", PatientName=name, SpecificCharacterSet=how)
            for name, how in names.items()
        )
    )
    assert sorted(str(one.PatientName) for one in archive.stored) == sorted([*names] * 2)


def test_an_eye_is_measured_once_for_its_report_its_delivery_and_its_fellows(hospital, archive, monkeypatch):
    measured = []

    def counting(series, **options):
        measured.append(series.visits[0].scan.info.eye)
        return measure(series, **options)

    monkeypatch.setattr("foveola.report.stage.measure", counting)
    hospital.receive(visit())
    hospital.receive(visit(eye=Eye.OS))
    assert (measured, len(studies(archive.stored))) == ([Eye.OD, Eye.OS], 2)


def test_held_results_leave_only_when_signed(open_hospital, archive):
    hospital = open_hospital('hold = true\nsend = ["grid"]')
    scan, _ = hospital.receive(visit(year=0), visit(year=1))
    assert (archive.stored, hospital.states()) == ([], ["held"] * 2)
    assert hospital.http.post(f"/scans/{scan['id']}/resend").status_code == 422
    sign(hospital)
    assert [one.VerificationFlag for one in archive.stored] == ["VERIFIED"] * 2
    assert (len(studies(archive.stored)), replaced(archive.stored)) == (2, set())


def test_scans_without_numbers_get_a_notice_and_another_pattern_nothing(open_hospital, archive):
    hospital = open_hospital("hold = true")
    blank, mislabelled = visit("blank"), visit("mislabelled", eye=Eye.OS, ImageLaterality="R")
    blank.PixelData = np.zeros(len(blank.PixelData), np.uint8).tobytes()
    mislabelled.SharedFunctionalGroupsSequence[0].FrameAnatomySequence[0].FrameLaterality = "R"
    hospital.receive(blank, mislabelled, visit("disc", SeriesDescription="Optic disc"))
    notices = {one.PatientID: words([one]) for one in archive.stored}
    assert (modalities(archive.stored), set(notices)) == (["DOC"] * 2, {"blank", "mislabelled"})
    assert "other eye" in notices["mislabelled"]
    assert all("Not measured" in text for text in notices.values())


def test_a_retry_keeps_its_uids_and_repeats_nothing_even_after_a_restore(open_hospital, archive, tmp_path):
    hospital = open_hospital('earlier_visits = false\nsend = ["pdf", "grid", "heights"]')
    archive.statuses = {"DOC": 0xA700, "SR": 0xC000}
    push(hospital.port, visit())
    before = time()
    assert [hospital.step().kind for _ in range(3)] == ["scan", "report", "delivery"]
    assert modalities(archive.taken()) == ["SEG"]
    with hospital.catalogue.read() as tx:
        job, planned = tx.scalars(select(JobRow)).one(), tx.scalars(select(pacs_tables.ObjectRow)).all()
    assert (job.attempts, job.delays, job.due > before + 1) == (0, 1, True)

    copy_installation(hospital.stored, copy := Stored.in_folder(tmp_path / "copy"), lambda *_: None)
    hospital = open_hospital('earlier_visits = false\nsend = ["pdf", "grid", "heights"]', stored=copy)
    archive.statuses = {}
    hospital.settle()
    assert uids(archive.taken()) == {one.uid for one in planned if one.kind == "pdf"}
    (delivery,) = hospital.every("/deliveries", state="refused")
    assert delivery["error"] == "grid: the PACS refused it (status C000)"
    hospital.post(f"/scans/{delivery['scan']}/resend")
    hospital.settle()
    assert (uids(archive.stored), hospital.states()) == ({one.uid for one in planned}, ["delivered"])


def test_what_the_pacs_does_not_commit_to_is_sent_once_more(hospital, archive, monkeypatch):
    asked = []
    monkeypatch.setattr(dimse.Dimse, "commit", lambda _, *request: asked.append(request))

    def answer(ae_title="PACS"):
        transaction, (lost, *kept) = asked[-1]
        told = item(TransactionUID=transaction, FailedSOPSequence=[instance(lost, FailureReason=0x0112)])
        told.ReferencedSOPSequence = list(map(instance, kept))
        role = build_role(dimse.COMMITMENT, scp_role=True)
        with calling(hospital.port, [build_context(dimse.COMMITMENT)], ae_title, ext_neg=[role]) as link:
            status = link.send_n_event_report(told, 2, dimse.COMMITMENT, dimse.COMMITMENT_INSTANCE)[0].Status
        hospital.settle()
        return (
            status,
            modalities(archive.taken()),
            [o["state"] for o in hospital.every("/deliveries")[0]["objects"]],
        )

    hospital.receive(visit())
    archive.taken()
    assert answer("STRANGER") == (0x0115, [], ["delivered", "delivered"])
    assert answer() == (0, ["DOC"], ["delivered", "committed"])
    assert answer() == (0, [], ["refused", "committed"])


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_an_erasure_leaves_nothing_of_a_delivery(open_hospital, archive, request, tmp_path, database):
    stored = Stored.in_folder(tmp_path / "site")
    if database == "postgresql":
        stored = Stored(Catalogue(request.getfixturevalue("backing").postgres.new_database()), stored.store)
    hospital = open_hospital('send = ["grid"]', stored=stored)
    archive.scans, archive.statuses = [visit(year=0)], {"SR": 0xA700}
    push(hospital.port, visit(year=1))
    while hospital.states() != ["waiting"] or not hospital.every("/deliveries")[0]["error"]:
        hospital.step() or hospital.hurry()
    asked = item(TransactionUID="1.2.3", ReferencedSOPSequence=[instance(Reference.to(visit(year=0)))])
    with calling(hospital.port, [build_context(dimse.COMMITMENT)], "PACS") as link:
        assert link.send_n_action(asked, 1, dimse.COMMITMENT, dimse.COMMITMENT_INSTANCE)[0].Status == 0
    hospital.delete(f"/patients/{hospital.every('/patients')[0]['id']}")
    assert hospital.every("/jobs") == hospital.store.under("work") == hospital.store.under("originals") == []
    with hospital.catalogue.read() as tx:
        for table in (
            pacs_tables.RouteRow,
            pacs_tables.DeliveryRow,
            pacs_tables.ObjectRow,
            pacs_tables.CommitmentRow,
        ):
            assert tx.scalar(select(func.count()).select_from(table)) == 0
    stored.catalogue.engine.dispose()


def test_a_delivery_is_not_lost_if_its_report_returns_as_its_job_gives_up(
    open_hospital, archive, monkeypatch
):
    hospital = open_hospital('earlier_visits = false\nsend = ["grid"]')
    push(hospital.port, visit())
    assert [hospital.step().kind for _ in range(2)] == ["scan", "report"]
    running = leases.claim(hospital.hub, Lane.DELIVERY)
    with hospital.catalogue.write() as tx:
        unreport(hospital.hub, tx, tx.get_one(ScanRow, running.subject))

    def overtaken(hub, job):
        hospital.run_due()
        return finishing(hub, job)

    with monkeypatch.context() as patch:
        patch.setattr("foveola.gateway.pacs.delivery.finishing", overtaken)
        hospital.workers.work(running)
    hospital.settle()
    assert modalities(archive.stored) == ["SR"]
