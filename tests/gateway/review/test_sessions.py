import re
import time
from dataclasses import replace

import pytest
from sqlalchemy import select

from foveola.gateway.catalogue.tables import SessionRow
from foveola.gateway.review import page, sessions
from foveola.runtime.settings import Settings
from tests.gateway.inline import Inline
from tests.gateway.servers import TOKEN

OWN = {"sec-fetch-site": "same-origin"}


def browser(site, cookie=None):
    http = site.with_token("none").http
    del http.headers["authorization"]
    if cookie:
        http.cookies.set(sessions.COOKIE, cookie)
    return http


def sign_in(site, token=TOKEN, **headers):
    return browser(site).post("/session", headers={"authorization": f"Bearer {token}", **headers})


def session(site, token=TOKEN):
    return sign_in(site, token).cookies[sessions.COOKIE]


def test_without_a_session_only_the_sign_in_page_and_its_files_are_served(site):
    stranger, member = browser(site), browser(site, session(site))
    door = stranger.get(f"{site.url}/")
    assert "Your token" in door.text
    assert "default-src 'none'" in door.headers["content-security-policy"]
    assert "main.js" in member.get(f"{site.url}/").text
    needed = set(re.findall(r"static/([\w.-]+)", door.text))
    for file in page.FOLDER.iterdir():
        url = f"{site.url}/static/{file.name}"
        assert stranger.get(url).status_code == (200 if file.name in needed else 401), file.name
        assert member.get(url).status_code == (404 if file.suffix == ".html" else 200), file.name
    assert member.get(f"{site.url}/static/..%2Fpage.py").status_code == 404


@pytest.mark.parametrize(
    ("headers", "is_secure"),
    [({}, False), ({"x-forwarded-proto": "https"}, True), ({"origin": "https://testserver"}, True)],
)
def test_the_cookie_is_kept_from_scripts_and_other_sites(site, headers, is_secure):
    attributes = sign_in(site, **headers).headers["set-cookie"].split("; ")
    assert {"HttpOnly", "SameSite=strict"} <= set(attributes)
    assert ("Secure" in attributes) is is_secure


def test_a_session_works_on_another_replica_with_its_role_until_its_token_is_revoked(any_site):
    made = any_site.post("/tokens", name="Reader 1", role="read")
    cookie = session(any_site, made["token"])
    elsewhere = browser(Inline(any_site.stored), cookie)
    assert elsewhere.get("/session").json() == {"name": "Reader 1", "role": "read"}
    assert elsewhere.post("/reports/0/sign", headers=OWN).json() == {"detail": "this needs the role write"}
    assert made["token"] not in cookie
    assert any_site.with_token(cookie).http.get("/session").status_code == 401
    assert ("Reader 1", "sign_in") in {(one["actor"], one["action"]) for one in any_site.every("/audit")}
    any_site.delete(f"/tokens/{made['id']}")
    assert elsewhere.get("/session").status_code == 401


def test_signing_out_ends_every_copy_of_the_cookie_and_no_other_session(any_site):
    cookie, other = session(any_site), browser(any_site, session(any_site))
    copy = browser(Inline(any_site.stored), cookie)
    assert copy.get("/session").status_code == 200
    assert browser(any_site, cookie).delete("/session", headers=OWN).status_code == 204
    assert [one.get("/session").status_code for one in (copy, other)] == [401, 200]


@pytest.mark.parametrize("token", ["another", None])
def test_changing_the_configured_token_ends_its_sessions(site, token):
    changed = replace(site.hub, settings=Settings(api_token=token))
    cookie = session(site)
    assert (sessions.resume(site.hub, cookie).name, sessions.resume(changed, cookie)) == ("admin", None)


def test_a_session_expires_and_cannot_prolong_itself(site, monkeypatch):
    member, now = browser(site, session(site)), time.time()
    assert member.post("/session", headers=OWN).status_code == 403
    for age_s, status in ((sessions.LIFE_S - 60, 200), (sessions.LIFE_S + 60, 401)):
        monkeypatch.setattr(time, "time", lambda age_s=age_s: now + age_s)
        assert member.get("/session").status_code == status
    session(site)
    with site.catalogue.read() as tx:
        assert len(tx.scalars(select(SessionRow)).all()) == 1


def test_a_damaged_cookie_or_one_made_from_the_catalogue_is_no_session(site):
    admin, reader = (site.post("/tokens", name=f"a {role}", role=role) for role in ("admin", "read"))
    session(site, admin["token"])
    with site.catalogue.read() as tx:
        from_row = tx.scalars(select(SessionRow.digest)).one()
    own = session(site, reader["token"]).partition(".")[2]
    for cookie in (
        f"{admin['id']}.{own}",
        f"admin.{own}",
        f"{admin['id']}.{from_row}",
        "x",
        ".",
        "a.zz",
    ):
        assert browser(site, cookie).get("/session").status_code == 401, cookie
    assert sign_in(site, "wrong").status_code == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (OWN, 200),
        ({"origin": "http://testserver"}, 200),
        ({}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"sec-fetch-site": "cross-site", "origin": "http://testserver"}, 403),
        ({"origin": "http://testserver:81"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_a_session_posts_only_from_our_own_page(site, headers, status):
    assert (
        browser(site, session(site)).post("/worklist/search", json={}, headers=headers).status_code == status
    )
