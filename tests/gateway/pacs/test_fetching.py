from copy import deepcopy
from datetime import date, timedelta

import httpx
import pytest
from sqlalchemy import update

from foveola.domain.scan import Eye
from foveola.gateway.catalogue.pacs_tables import RouteRow, SurveyRow
from foveola.gateway.jobs import leases
from foveola.gateway.jobs.queue import Lane
from foveola.gateway.pacs.peer import DownError
from foveola.gateway.pacs.routes import INCOMPLETE
from foveola.gateway.pacs.sources import Pacs
from foveola.gateway.pacs.surveys import RETRIES, keep_polling
from foveola.gateway.pacs.web import Web
from foveola.report.dicom.fields import item
from foveola.runtime.errors import FullError
from foveola.runtime.settings import Settings
from tests.gateway.api import visit
from tests.gateway.pacs.archive import modalities, push, words
from tests.gateway.pacs.test_sending import replaced, studies, uids


def try_all(hospital):
    """For when some job never ends."""
    for _ in range(2):
        hospital.hurry()
        hospital.run_due()


@pytest.mark.parametrize("hidden", [set(), {"IssuerOfPatientID", "PatientBirthDate"}], ids=["told", "untold"])
def test_only_the_patients_own_earlier_visits_join_and_they_send_nothing(hospital, archive, hidden):
    theirs = [visit("A*", 0), visit("A*", 1, issuer="STMARY", born=None)]
    others = [visit("AB", 0), visit("A*", -1, issuer="ELSEWHERE"), visit("A*", -2, born=date(1980, 1, 1))]
    archive.scans, archive.hidden = [*theirs, *others, new := visit("A*", 2), visit("A*", 3)], hidden
    scans = hospital.receive(new)
    assert {scan["sop_instance_uid"] for scan in scans} == uids([*theirs, new])
    assert uids(archive.given) == uids(theirs + others[1:] * bool(hidden))
    assert (len(hospital.every("/reports")), studies(archive.stored)) == (1, {new.StudyInstanceUID})
    assert "Latest of 3 visits" in words(archive.taken())
    hospital.receive(theirs[1])  # now it is sent to us in its own right
    assert studies(archive.stored) == {theirs[1].StudyInstanceUID}


def test_an_upload_neither_fetches_nor_sends_nor_meets_a_patient_until_the_source_sends_it_too(
    hospital, archive
):
    hospital.add(visit("001", 0))
    hospital.settle()
    assert archive.stored == []
    scans = hospital.receive(visit("001", 1))
    assert [scan["patient"]["issuer"] for scan in scans] == ["", "STMARY"]
    assert "Latest of" not in words(archive.taken())
    assert [scan["patient"]["issuer"] for scan in hospital.receive(visit("001", 0))] == ["STMARY"] * 2
    assert len(studies(archive.stored)) == 2


@pytest.mark.parametrize("fault", ["refuses", "slow"])
def test_without_the_earlier_visits_it_reports_what_is_here_says_so_and_revises(hospital, archive, fault):
    archive.scans, archive.query_status = [visit(year=0)], 0xA700
    push(hospital.port, visit(year=1))
    if fault == "slow":
        running = leases.claim(hospital.hub, Lane.RETRIEVAL)
        hospital.run_due()
        assert hospital.every("/reports") == []
        with hospital.catalogue.write() as tx:
            tx.execute(update(RouteRow).values(wait_until=0))
        hospital.hurry()
    while "delivered" not in hospital.states():
        hospital.step() or hospital.hurry()
    first = archive.taken()
    (report,), (retrieval,) = hospital.every("/reports"), hospital.every("/retrievals")
    assert INCOMPLETE in words(first)
    assert report["headlines"] == [INCOMPLETE]
    assert retrieval["error"] == {"refuses": "the PACS refused the query (status A700)", "slow": None}[fault]
    archive.query_status = None
    if fault == "slow":
        hospital.workers.work(running)
    hospital.settle()
    assert (replaced(archive.stored), modalities(archive.stored)) == (uids(first), ["DOC", "SR"])
    assert "Latest of 2 visits" in words(archive.stored)
    assert INCOMPLETE not in words(archive.stored)
    assert hospital.every("/retrievals") == []


def test_a_c_move_may_land_on_another_gateway(open_hospital, archive):
    asking, other = (open_hospital('retrieve = ["move"]\nsend = ["pdf"]') for _ in range(2))
    archive.scans, archive.destination = [visit(year=0)], other.port
    asking.receive(new := visit(year=1))
    assert studies(archive.stored) == {new.StudyInstanceUID}
    assert "Latest of 2 visits" in words(archive.stored)


@pytest.mark.parametrize("way", ["get", "move"])
def test_a_scan_that_is_forwarded_while_it_is_being_fetched_still_gets_results(open_hospital, archive, way):
    hospital = open_hospital(f'retrieve = ["{way}"]\nsend = ["grid"]')
    archive.scans, archive.destination = [fellow := visit(eye=Eye.OS)], hospital.port
    archive.before_giving = lambda: push(hospital.port, fellow, ae_title="PACS")
    hospital.receive(visit())
    assert (uids(archive.given), studies(archive.stored)) == (uids([fellow]), studies([fellow, visit()]))


def test_polling_takes_each_new_scan_once_and_covers_an_outage(open_hospital, archive):
    hospital = open_hospital('poll_s = 600\npoll_days = 0\nsend = ["grid"]')
    today, missed, old = (
        visit(f"MRN-{days}", StudyDate=f"{date.today() - timedelta(days):%Y%m%d}") for days in (0, 3, 9)
    )
    archive.scans = [today, missed, old]

    def poll():
        for _ in range(3):
            hospital.hurry()
            hospital.run_due()
        return studies(archive.taken())

    for _ in range(2):  # as two gateways would
        keep_polling(hospital.hub)
    assert poll() == {today.StudyInstanceUID}
    assert [job["kind"] for job in hospital.every("/jobs")] == ["poll"]
    hospital.delete(f"/patients/{hospital.every('/patients')[0]['id']}")
    with hospital.catalogue.write() as tx:
        tx.execute(update(SurveyRow).values(day=date.today() - timedelta(4)))
    assert poll() == {missed.StudyInstanceUID}
    assert [one["patient_id"] for one in hospital.every("/patients")] == ["MRN-3"]


def test_a_back_fill_sends_only_if_asked(hospital, archive):
    archive.scans = [visit(year=0), visit(year=1)]
    days = {"first_day": "2000-02-29", "last_day": "2000-03-01"}
    hospital.post("/backfills", **days)
    assert ([scan["status"] for scan in hospital.settle()], archive.stored) == (["measured"], [])
    assert [(one["day"], one["fetched"]) for one in hospital.every("/backfills")] == [("2000-03-02", 1)]
    hospital.post("/backfills", **days, send=True)
    hospital.settle()
    assert studies(archive.stored) == {archive.scans[0].StudyInstanceUID}
    for wrong in ({"source": "nowhere"}, {"last_day": "1999-01-01"}):
        assert hospital.http.post("/backfills", json=days | wrong).status_code == 422


def test_a_back_fill_tries_again_what_fails_and_in_the_end_goes_on(hospital, archive):
    archive.scans = first, second, never = [visit(f"MRN-{number}") for number in range(3)]
    archive.broken_studies = {first.StudyInstanceUID, never.StudyInstanceUID}
    hospital.post("/backfills", first_day="2000-03-01", last_day="2000-03-01")
    assert (hospital.step().kind, uids(archive.given)) == ("backfill", uids([second]))
    archive.broken_studies.remove(first.StudyInstanceUID)
    assert {scan["sop_instance_uid"] for scan in hospital.settle()} == uids([first, second])
    (done,) = hospital.every("/backfills")
    assert (done["day"], done["fetched"], done["missed"]) == ("2000-03-02", 2, 1)


def test_a_back_fill_goes_on_past_a_scan_that_keeps_coming_and_is_not_kept(hospital, archive):
    hospital.add(uploaded := visit("UP"))
    renamed, never = deepcopy(uploaded), visit("NEVER")
    renamed.PatientID = "MERGED"
    archive.scans, archive.broken_studies = [renamed, never], {never.StudyInstanceUID}
    hospital.post("/backfills", first_day="2000-03-01", last_day="2000-03-02")
    for _ in range(RETRIES + 2):
        hospital.hurry()
        hospital.workers.work(leases.claim(hospital.hub, Lane.SURVEY))
    assert [(one["fetched"], one["missed"]) for one in hospital.every("/backfills")] == [(0, 1)]


def test_ids_and_issuers_that_differ_only_beyond_ascii_are_other_patients(hospital, archive):
    theirs = visit("1001", 1, issuer="東病院")
    archive.scans = [theirs, visit("1001", 0, issuer="西病院")]
    archive.character_set = "ISO_IR 192"
    push(hospital.port, visit("1001", 2, issuer="東病院"))
    hospital.hurry()
    hospital.workers.work(leases.claim(hospital.hub, Lane.RETRIEVAL))
    assert uids(archive.given) == uids([theirs])


def test_a_back_fill_does_not_wait_for_a_file_that_cannot_be_read(hospital, archive):
    archive.scans = [unreadable := visit()]
    del unreadable.PixelData
    hospital.post("/backfills", first_day="2000-03-01", last_day="2000-03-01")
    hospital.step()
    assert [(one["day"], one["missed"]) for one in hospital.every("/backfills")] == [("2000-03-02", 1)]


def test_polling_comes_back_for_a_study_that_failed_while_others_came(open_hospital, archive):
    hospital = open_hospital("poll_s = 600\npoll_days = 0\nearlier_visits = false\nsend = []")
    day = f"{date.today() - timedelta(3):%Y%m%d}"
    archive.scans = failing, other = [visit(name, StudyDate=day) for name in "AB"]
    archive.broken_studies = {failing.StudyInstanceUID}
    keep_polling(hospital.hub)
    with hospital.catalogue.write() as tx:
        tx.execute(update(SurveyRow).values(day=date.today() - timedelta(4)))
    hospital.run_due()
    assert uids(archive.given) == uids([other])
    archive.broken_studies = set()
    try_all(hospital)
    assert uids(archive.given) == uids([failing, other])


@pytest.mark.parametrize("status", [0xFE00, 0xA700])
def test_an_answer_that_the_pacs_cuts_short_is_used_and_said_to_be_lacking(hospital, archive, status):
    archive.scans, archive.limit, archive.limit_status = [visit(year=0), visit(year=1)], 1, status
    push(hospital.port, visit(year=2))
    try_all(hospital)
    assert all(said in words(archive.stored) for said in ("Latest of 2 visits", INCOMPLETE))
    assert "cut its answer short" in hospital.every("/retrievals")[0]["error"]


def test_qido_is_paged_even_if_the_server_cuts_pages_short(monkeypatch):
    monkeypatch.setenv("ARCHIVE_TOKEN", "sesame")
    everything = [item(StudyInstanceUID=f"1.2.{number}").to_json_dict() for number in range(8)]

    def serve(_, request):
        if request.headers["authorization"] != "Bearer sesame":
            return httpx.Response(401)
        page = everything[int(request.url.params["offset"]) :][:3]
        return httpx.Response(200, json=page) if page else httpx.Response(204)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", serve)
    pacs = Pacs(url="http://127.0.0.1:1/web", token={"env": "ARCHIVE_TOKEN"})
    assert len(Web(Settings.read(), pacs, pacs.url).find("STUDY", StudyInstanceUID="")) == 8
    monkeypatch.setenv("ARCHIVE_TOKEN", "expired")
    with pytest.raises(DownError, match="credentials"):
        Web(Settings.read(), pacs, pacs.url).find("STUDY", StudyInstanceUID="")


def test_results_go_to_the_sources_study_and_not_to_that_of_an_uploaded_copy(hospital, archive):
    hospital.add(visit(StudyInstanceUID="1.2.3"))
    hospital.settle()
    (scan,) = hospital.receive(sent := visit())
    assert (scan["patient"]["issuer"], studies(archive.stored)) == ("STMARY", {sent.StudyInstanceUID})
    assert [row["issuer"] for row in hospital.values()] == ["STMARY"]


def test_visits_that_come_late_make_a_revision_though_another_never_comes(hospital, archive):
    archive.scans = [visit(year=0), unreadable := visit(year=1)]
    del unreadable.PixelData
    push(hospital.port, visit(year=2))
    running = leases.claim(hospital.hub, Lane.RETRIEVAL)
    with hospital.catalogue.write() as tx:
        tx.execute(update(RouteRow).values(wait_until=0))
    try_all(hospital)
    first = archive.taken()
    hospital.workers.work(running)
    try_all(hospital)
    assert (hospital.states(), replaced(archive.stored)) == (["delivered"] * 2, uids(first))
    assert all(said in words(archive.stored) for said in ("Latest of 2 visits", INCOMPLETE))


def test_every_report_that_promises_a_revision_gets_one(hospital, archive):
    push(hospital.port, right := visit())
    hospital.workers.work(leases.claim(hospital.hub, Lane.RETRIEVAL))
    archive.query_status = 0xA700
    push(hospital.port, left := visit(eye=Eye.OS))
    try_all(hospital)
    first = archive.taken()
    assert [INCOMPLETE in words([one]) for one in first if one.Modality == "DOC"] == [True] * 2
    archive.query_status = None
    hospital.settle()
    assert (studies(archive.stored), replaced(archive.stored)) == (studies([right, left]), uids(first))


def test_a_scan_that_is_forwarded_after_its_c_move_was_refused_gets_results(open_hospital, archive):
    hospital = open_hospital('retrieve = ["move"]\nsend = ["grid"]')
    archive.scans = [fellow := visit(eye=Eye.OS)]
    push(hospital.port, visit())
    hospital.workers.work(leases.claim(hospital.hub, Lane.RETRIEVAL))
    assert "A801" in hospital.every("/retrievals")[0]["error"]
    push(hospital.port, fellow, ae_title="PACS")
    hospital.settle()
    assert studies(archive.stored) == studies([fellow, visit()])


def test_polling_leaves_no_gap_after_days_on_which_nothing_could_be_stored(
    open_hospital, archive, monkeypatch
):
    def full(*_, **__):
        raise FullError("a disk is full")

    hospital = open_hospital('poll_s = 600\npoll_days = 0\nretrieve = ["get"]\nsend = []')
    archive.scans = [visit(StudyDate=f"{date.today() - timedelta(3):%Y%m%d}")]
    keep_polling(hospital.hub)
    with hospital.catalogue.write() as tx:
        tx.execute(update(SurveyRow).values(day=date.today() - timedelta(4)))
    with monkeypatch.context() as patch:
        patch.setattr(hospital.store, "put", full)
        assert hospital.step().kind == "poll"
    hospital.hurry()
    assert (hospital.step().kind, len(hospital.every("/scans"))) == ("poll", 1)
