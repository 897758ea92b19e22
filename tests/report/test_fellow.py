from dataclasses import replace
from datetime import date

import pytest

from foveola.domain.layers import Layer
from foveola.domain.quality import Flag, Verdict
from foveola.domain.scan import Eye, Patient
from foveola.lab.phantom import thinning
from foveola.report.fellow import NoDifference, eye_difference, find_fellows
from foveola.report.stage import measure
from tests.report.eyes import series, visit

PATIENT = Patient(id="1", issuer="A", birth_date=date(1970, 1, 1))


def scan(eye, loss_um=0, **options):
    return visit(**{"eye": eye, "patient": PATIENT, "changes": [thinning(Layer.GCIPL, loss_um)], **options})


def eye(*visits):
    return measure(series(*visits))


def test_the_difference_is_right_minus_left_on_the_latest_shared_day():
    right = eye(scan(Eye.OD), scan(Eye.OD, 5, days=100), scan(Eye.OD, 9, days=200))
    left = eye(scan(Eye.OS), scan(Eye.OS, days=100.1, flags=[Flag.WEAK_BOUNDARIES]))
    difference = eye_difference(right, left)
    assert difference.od_minus_os_um == pytest.approx(-5, abs=0.02)
    assert (difference.day, difference.verdict) == (date(2020, 4, 15), Verdict.REVIEW)
    assert eye_difference(left, right) == difference


def test_of_a_days_repeats_the_last_good_one_counts():
    repeats = (
        scan(Eye.OD, 1),
        scan(Eye.OD, 2, days=0.01),
        scan(Eye.OD, 3, days=0.02, flags=[Flag.WEAK_BOUNDARIES]),
    )
    assert eye_difference(eye(*repeats), eye(scan(Eye.OS))).od_minus_os_um == pytest.approx(-2, abs=0.02)


@pytest.mark.parametrize(
    ("left", "why"),
    [
        ({"patient": replace(PATIENT, id="2")}, NoDifference.NO_FELLOW),
        ({"patient": replace(PATIENT, issuer="B")}, NoDifference.NO_FELLOW),
        ({"patient": replace(PATIENT, birth_date=date(1971, 1, 1))}, NoDifference.NO_FELLOW),
        ({"eye": Eye.OD}, NoDifference.NO_FELLOW),
        ({"scanner": "Another"}, NoDifference.OTHER_SCANNER),
        ({"days": 1}, NoDifference.OTHER_DAY),
        ({"acquired": None}, NoDifference.OTHER_DAY),
        ({"flags": [Flag.UNMEASURABLE]}, NoDifference.INCOMPLETE),
        ({"hole": lambda x, y: x > 1.7}, NoDifference.INCOMPLETE),
    ],
)
def test_eyes_are_not_compared_unless_every_condition_holds(left, why):
    assert eye_difference(eye(scan(Eye.OD)), eye(scan(**{"eye": Eye.OS, **left}))) is why


def test_scans_without_an_id_are_nobodys_fellow():
    results = [eye(scan(side, patient=Patient())) for side in Eye]
    assert eye_difference(*results) is NoDifference.NO_FELLOW
    assert find_fellows(results) == [None, None]


def test_of_several_series_the_comparable_one_is_the_fellow():
    right, other, left = eye(scan(Eye.OD)), eye(scan(Eye.OS, scanner="Another")), eye(scan(Eye.OS))
    assert find_fellows([right, other, left]) == [left, right, right]
