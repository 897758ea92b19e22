"""`foveola serve` between DCMTK and a real Orthanc. test_orthanc.py runs these in a private network."""

import subprocess
from types import SimpleNamespace

import pytest
from pydicom.uid import JPEG2000Lossless

from tests.gateway.api import NAME, Api, encoded, visit
from tests.gateway.pacs.archive import modalities, words
from tests.gateway.pacs.orthanc import Orthanc, sources_toml, storescu
from tests.gateway.servers import FOVEOLA, TOKEN, Serve, own_environment, program, until
from tests.report.dicom import checks

EVERYTHING = ["DOC", "OPM", "OPM", "OPM", "SEG", "SR"]


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """`pacs` is that of --pacs, and the sources WEB and MOVER reach it in other ways. OLD has its own."""
    folder = tmp_path_factory.mktemp("clinic")
    (sources := folder / "sources.toml").touch()
    serve = Serve(folder, dicom_sources=sources, quiet_s=1)
    pacs = Orthanc(folder / "pacs", serve.dicom_port, UnknownSopClassAccepted=True)
    old = Orthanc(folder / "old", serve.dicom_port, DicomAet="OLDPACS")
    destinations = {
        "WEB": f'url = "{pacs.url}/dicom-web"',
        "MOVER": f'address = "{pacs.address}", retrieve = ["move"]',
        "OLD": f'address = "OLD{old.address}"',
    }
    sources.write_text(sources_toml(destinations))
    serve.command += ["--pacs", pacs.address]

    def send(*datasets, ae_title="SCANNER"):
        paths = [folder / f"{one.SOPInstanceUID}.dcm" for one in datasets]
        for path, dataset in zip(paths, datasets, strict=True):
            path.write_bytes(encoded(dataset))
        return storescu(serve.dicom_port, *paths, ae_title=ae_title)

    with pacs, old, serve:
        yield SimpleNamespace(pacs=pacs, old=old, serve=serve, api=Api(serve.url), send=send, folder=folder)


def deliveries(clinic, sent):
    (scan,) = (one for one in clinic.api.every("/scans") if one["sop_instance_uid"] == sent.SOPInstanceUID)
    return clinic.api.every("/deliveries", scan=scan["id"])


def four_visits(clinic, ae_title):
    *earlier, fourth = (visit(f"MRN-{ae_title}", year) for year in range(4))
    earlier[1].compress(JPEG2000Lossless, generate_instance_uid=False)
    for dataset in (*earlier, visit(f"MRN-{ae_title}", -1, issuer="ELSEWHERE")):
        clinic.pacs.add(dataset)
    assert clinic.send(fourth, ae_title=ae_title).wait() == 0
    scans = [one for one in clinic.api.settle() if one["patient"]["patient_id"] == fourth.PatientID]
    assert [one["status"] for one in scans] == ["measured"] * 4
    results = clinic.pacs.results(PatientID=fourth.PatientID)
    assert modalities(results) == EVERYTHING
    assert {one.StudyInstanceUID for one in results} == {fourth.StudyInstanceUID}
    assert "Latest of 4 visits" in words(results)
    assert "may be missing" not in words(results)
    rows = clinic.api.http.get(f"/reports/{scans[0]['report']}/thickness.csv").text
    checks.assert_numbers_equal(results, checks.table(rows, "2003"))
    for result in results:
        result.save_as(clinic.folder / "result.dcm")
        checks.assert_valid(clinic.folder / "result.dcm")
    return fourth


def test_a_fourth_visit_yields_a_four_visit_report_by_c_get(clinic):
    sent = four_visits(clinic, "SCANNER")
    until(lambda: [one["state"] for one in deliveries(clinic, sent)] == ["committed"], "storage commitment")


def test_a_fourth_visit_yields_a_four_visit_report_by_c_move(clinic):
    four_visits(clinic, "MOVER")


def test_a_fourth_visit_yields_a_four_visit_report_over_dicomweb(clinic):
    four_visits(clinic, "WEB")


def test_earlier_visits_are_found_under_an_id_that_the_pacs_misreads(clinic):
    for ae_title, patient_id in (("SCANNER", "ΩΔ 17"), ("WEB", "12/34 5+6")):
        earlier, sent = (visit(patient_id, year) for year in range(2))
        clinic.pacs.add(earlier)
        assert clinic.send(sent, ae_title=ae_title).wait() == 0
        assert earlier.SOPInstanceUID in {scan["sop_instance_uid"] for scan in clinic.api.settle()}, ae_title


def test_a_study_routed_back_starts_no_loop_and_only_its_scan_is_committed_to(clinic):
    key = clinic.pacs.add(sent := visit("MRN-ROUTED"))
    route = clinic.pacs.http.post
    route("/modalities/foveola/store", json=[key]).raise_for_status()
    before = clinic.api.settle()
    study = {"Resources": clinic.pacs.find(StudyInstanceUID=sent.StudyInstanceUID), "StorageCommitment": True}
    asked = route("/modalities/foveola/store", json=study).raise_for_status().json()
    assert (asked["InstancesCount"], asked["FailedInstancesCount"]) == (7, 0)
    path = f"/storage-commitment/{asked['StorageCommitmentTransactionUID']}"
    until(lambda: clinic.pacs.http.get(path).json()["Status"] != "Pending", "the answer")
    answer = clinic.pacs.http.get(path).json()
    assert [one["SOPInstanceUID"] for one in answer["Success"]] == [sent.SOPInstanceUID]
    assert len(answer["Failures"]) == 6
    assert clinic.api.settle() == before
    assert len(deliveries(clinic, sent)) == 1


def test_a_pacs_that_refuses_height_maps_gets_the_rest_and_the_operator_sees_why(clinic):
    sent = visit("MRN-OLD")
    assert clinic.send(sent, ae_title="OLD").wait() == 0
    clinic.api.settle()
    assert modalities(clinic.old.results()) == [one for one in EVERYTHING if one != "SEG"]
    (delivery,) = deliveries(clinic, sent)
    assert delivery["state"] == "refused"
    assert "does not accept the SOP class Height Map Segmentation" in delivery["error"]
    assert clinic.api.metrics()["foveola_deliveries_total", "refused"] == 1


def test_the_command_checks_a_connection_and_back_fills_without_sending(clinic):
    def pacs(*words):
        env = own_environment(FOVEOLA_URL=clinic.serve.url, FOVEOLA_API_TOKEN=TOKEN)
        return subprocess.run([FOVEOLA, "pacs", *words], env=env, capture_output=True, text=True, check=True)

    said = pacs("check", "--pacs", f"OLD{clinic.old.address}").stdout
    assert all(line in said for line in ("pdf: accepted", "heights: not accepted", "query: answered"))
    for year in (10, 11):
        clinic.pacs.add(visit("MRN-FILLED", year))
    pacs("backfill", "2010-02-27", "2010-03-02", "--source", "WEB")
    (scan,) = (one for one in clinic.api.settle() if one["patient"]["patient_id"] == "MRN-FILLED")
    assert (scan["status"], scan["acquired"][:4]) == ("measured", "2010")
    assert clinic.pacs.results(PatientID="MRN-FILLED") == []
    pacs("resend", scan["id"])
    clinic.api.settle()
    assert modalities(clinic.pacs.results(PatientID="MRN-FILLED")) == EVERYTHING


def test_every_result_arrives_once_after_the_pacs_was_down_and_the_gateway_killed(clinic):
    clinic.pacs.add(visit("MRN-OUTAGE", 0))
    sent = visit("MRN-OUTAGE", 1)
    assert clinic.send(sent).wait() == 0
    until(lambda: not clinic.api.every("/retrievals"), "the earlier visit")
    clinic.pacs.kill()
    until(lambda: any(one["error"] for one in deliveries(clinic, sent)), "a try that fails")
    clinic.serve.kill()
    for process in (clinic.pacs.start(), clinic.serve.start()):
        process.ready()
    clinic.api.settle()
    assert modalities(clinic.pacs.results(PatientID="MRN-OUTAGE")) == EVERYTHING
    assert len(deliveries(clinic, sent)) == 1


def test_ten_scanners_at_once_lose_nothing_and_the_log_names_no_patient(clinic):
    subprocess.run([program("echoscu"), "127.0.0.1", str(clinic.serve.dicom_port)], check=True)
    sent = [visit(f"MRN-CROWD-{number}") for number in range(10)]
    scanners = [clinic.send(one, ae_title=f"OCT{number}") for number, one in enumerate(sent)]
    assert [scanner.wait() for scanner in scanners] == [0] * 10
    clinic.api.settle()
    for one in sent:
        assert modalities(clinic.pacs.results(StudyInstanceUID=one.StudyInstanceUID)) == EVERYTHING
    assert clinic.serve.stop() == 0
    log = clinic.serve.log.read_text()
    assert not any(secret in log for secret in ("MRN-", NAME[:6], "1.2.826.", "Traceback"))
