import random
from threading import Event

import pytest
from sqlalchemy import update

from foveola.domain.scan import Eye
from foveola.gateway.catalogue.tables import JobRow
from foveola.gateway.garbage import DAY_S
from foveola.gateway.jobs import leases
from foveola.gateway.jobs.handlers import HANDLERS
from foveola.runtime.errors import FailedError, UnavailableError
from tests.gateway.api import numbers, visit
from tests.gateway.inline import Inline


def count_calls(monkeypatch, stub, name):
    calls, real = [], getattr(stub, name)
    monkeypatch.setattr(stub, name, lambda request: calls.append(request) or real(request))
    return calls


def fail_with(monkeypatch, stub, name, error):
    def failing(_):
        raise error

    monkeypatch.setattr(stub, name, failing)


@pytest.mark.parametrize("bulk", [False, True])
def test_a_back_fill_of_twenty_visits_is_solved_once(site, monkeypatch, bulk):
    solves = count_calls(monkeypatch, site.hub.stages.segment, "JoinVisits")
    years = random.Random(1).sample(range(20 if bulk else 4), 20 if bulk else 4)
    ids = {year: site.add(visit(year=year), bulk=bulk) for year in years}
    site.settle()
    (report,) = site.every("/reports")
    assert (len(solves), report["scans"]) == (1, [ids[year] for year in sorted(years)])


def test_visits_out_of_order_end_in_the_same_latest_report_and_old_versions_stay(any_site, tmp_path):
    versions = []
    for year in (2, 0, 1):
        any_site.add(visit(year=year))
        latest = any_site.settle()[-1]["report"]
        versions.append((latest, any_site.get(f"/reports/{latest}/report.pdf")))
    assert [float(row["change_um"]) for row in any_site.values()] == pytest.approx([0, -2, -4], abs=0.7)
    reports = any_site.every("/reports")[::-1]
    assert [(one["version"], one["current"]) for one in reports] == [(1, False), (2, False), (3, True)]
    assert [one["replaces"] for one in reports] == [None, versions[0][0], versions[1][0]]
    any_site.age(1000 * DAY_S)
    assert all(any_site.get(f"/reports/{key}/report.pdf") == pdf for key, pdf in versions)


def test_a_report_that_a_new_visit_overtakes_is_not_committed(any_site, monkeypatch):
    any_site.add(visit())
    any_site.step()
    render = any_site.hub.stages.report.Render

    def overtaken(request):
        monkeypatch.undo()
        any_site.add(visit(year=1))
        assert any_site.step().kind == "scan"
        assert any_site.step() is None  # one report job a patient
        return render(request)

    monkeypatch.setattr(any_site.hub.stages.report, "Render", overtaken)
    any_site.settle()
    (report,) = any_site.every("/reports")
    assert len(report["scans"]) == 2
    assert {key.split("/")[2] for key in any_site.store.under("reports")} == {report["id"]}


def test_the_other_eye_is_compared_but_not_solved_again(site, monkeypatch):
    site.add(visit())
    site.settle()
    solves = count_calls(monkeypatch, site.hub.stages.segment, "JoinVisits")
    site.add(visit(eye=Eye.OS))
    right, left = site.settle()
    differences = [site.get(f"/reports/{scan['report']}/trends")["eye_difference"] for scan in (right, left)]
    assert differences[0] == differences[1] is not None
    site.add(visit(year=1, eye=Eye.OS))
    assert site.settle()[0]["report"] == right["report"]
    assert len(solves) == 2


def test_new_scans_go_ahead_of_a_backlog(any_site):
    for number in range(3):
        any_site.add(visit(f"old {number}"), bulk=True)
    new = any_site.add(visit("new"))
    assert [any_site.step().kind for _ in range(2)] == ["scan", "report"]
    assert [scan["id"] for scan in any_site.every("/scans", status="measured")] == [new]


def test_a_dependency_that_is_down_costs_no_attempt(site, monkeypatch):
    monkeypatch.setattr("foveola.gateway.jobs.workers.PAUSE_S", 0)
    site.add(visit())
    with monkeypatch.context() as patch:
        fail_with(patch, site.hub.stages.ingest, "Read", UnavailableError("it is down"))
        for _ in range(10):
            site.hurry()
            site.step()
    assert site.step() is None  # it backs off
    assert [(job["attempts"], job["error"]) for job in site.every("/jobs")] == [(0, "it is down")]
    assert site.settle()[0]["status"] == "measured"


@pytest.mark.parametrize(("stage", "call"), [("preprocess", "Flatten"), ("report", "Render")])
def test_a_job_that_keeps_failing_is_a_dead_letter_until_it_is_retried(any_site, monkeypatch, stage, call):
    any_site.add(visit())
    with monkeypatch.context() as patch:
        fail_with(patch, getattr(any_site.hub.stages, stage), call, FailedError("it crashed"))
        (scan,) = any_site.settle()
    (job,) = any_site.every("/jobs", state="dead")
    assert (scan["status"], scan["reason"], job["attempts"]) == ("failed", "it crashed", 6)
    any_site.post(f"/jobs/{job['id']}/retry")
    assert any_site.http.post(f"/jobs/{job['id']}/retry").status_code == 409
    assert any_site.get(f"/scans/{scan['id']}")["status"] == "queued"
    assert any_site.settle()[0]["status"] == "measured"


def test_an_unforeseen_errors_text_is_not_kept(site, monkeypatch):
    site.add(visit())
    fail_with(monkeypatch, site.hub.stages.ingest, "Read", ValueError("Quimby"))
    assert site.settle()[0]["reason"].startswith("ValueError in failing")


def test_a_worker_that_lost_its_lease_cannot_commit(any_site):
    any_site.add(visit())
    stalled = any_site.claim()
    leases.reap(any_site.hub, HANDLERS)
    assert any_site.claim() is None
    with any_site.catalogue.write() as tx:
        tx.execute(update(JobRow).values(lease_end=0))
    leases.reap(any_site.hub, HANDLERS)
    any_site.hurry()
    second = any_site.claim()
    any_site.workers.work(stalled)
    assert [(job["state"], job["attempts"]) for job in any_site.every("/jobs")] == [("running", 2)]
    assert any_site.store.under("work") == []
    any_site.workers.work(second)
    assert any_site.settle()[0]["status"] == "measured"


def test_a_scan_that_kills_the_process_takes_no_other_with_it(site):
    poison, innocent = site.add(visit("poison")), site.add(visit("innocent"))
    while jobs := [job for job in (site.claim(), site.claim()) if job]:
        if poison in [job.subject for job in jobs]:
            leases.reap(site.hub, HANDLERS, everything=True)  # as at the next start
        else:
            for job in jobs:
                site.workers.work(job)
        site.hurry()
    assert {scan["id"]: scan["status"] for scan in site.settle()} == {poison: "failed", innocent: "measured"}


def test_arrays_are_cleaned_up_and_made_again_when_needed(site):
    first = site.add(visit())
    site.settle()
    site.age(0)
    assert sorted(key.rpartition("/")[2] for key in site.store.under("work")) == ["scan", "series", "single"]
    overlay, alone = site.get(f"/scans/{first}/overlay.jpg"), site.values()[0]["single_visit_um"]
    site.age(401 * DAY_S)
    assert site.store.under("work") == []
    assert site.get(f"/scans/{first}/overlay.jpg") == overlay
    site.add(visit(year=1))
    site.settle()
    assert [len(report["scans"]) for report in site.every("/reports")] == [2, 1]
    assert site.values()[0]["single_visit_um"] == alone


def test_damaged_arrays_are_made_again(site):
    def damage():
        for key in site.store.under("work"):
            site.store.put(key, site.store.get(key)[:-9] + bytes(9))

    first = site.add(visit())
    site.settle()
    for picture, start in (("overlay.jpg", b"\xff\xd8"), ("bscans/0.png", b"\x89PNG")):
        damage()
        assert site.get(f"/scans/{first}/{picture}").startswith(start)
    damage()
    site.add(visit(year=1))
    assert [scan["status"] for scan in site.settle()] == ["measured"] * 2


def test_a_stage_that_hangs_in_the_gateways_process_fails_its_scan_and_frees_the_worker(site, monkeypatch):
    monkeypatch.setattr("foveola.ingest.service.Service.Read", lambda *_: released.wait())
    released, hanging = Event(), Inline(site.stored, deadline_s=0.5, attempts=2)
    hanging.add(visit())
    try:
        (scan,) = hanging.settle()
    finally:
        released.set()
    assert scan["status"] == "failed"
    assert scan["reason"] == "the ingest service failed on it: it passed its deadline"


def test_after_a_change_of_model_earlier_visits_are_measured_again(site):
    site.add(visit()), site.add(visit("another"))
    site.settle()
    changed = Inline(site.stored, method="forest")
    changed.add(visit(year=1))
    changed.settle()
    assert [row["model"][:6] for row in changed.values()] == ["forest", "forest", "networ"]
    assert len(changed.every("/reports", current=True)) == 2
    assert changed.post("/remeasure") == {"patients": 2}
    changed.settle()
    before = changed.get("/thickness.csv"), changed.every("/reports")
    assert {row["model"][:6] for row in before[0]} == {"forest"}
    changed.post("/remeasure")
    changed.settle()
    assert (numbers(changed.get("/thickness.csv")), changed.every("/reports")) == (
        numbers(before[0]),
        before[1],
    )
