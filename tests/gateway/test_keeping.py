"""Migrations, backup and restore."""

import json
import subprocess
import tarfile
from hashlib import sha256
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text, update

from foveola.domain.errors import FoveolaError
from foveola.gateway.backup import Stored, copy_installation
from foveola.gateway.catalogue.database import Catalogue
from foveola.gateway.catalogue.tables import Row, SessionRow
from tests.gateway.api import visit
from tests.gateway.inline import Inline
from tests.gateway.review.test_sessions import browser
from tests.gateway.servers import FOVEOLA, own_environment


def test_the_migrations_give_the_tables_that_the_code_expects(any_site):
    any_site.catalogue.migrate()
    with any_site.catalogue.read() as tx:
        assert compare_metadata(MigrationContext.configure(tx.connection()), Row.metadata) == []


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).with_name("released").iterdir()), ids=lambda p: p.name
)
def test_a_released_versions_folder_opens_whole(archive, tmp_path):
    """Each holds two phantom visits with a pin, a sign-off, an export, a token and a session.

    `answers.json` has what that version's API said of them.
    """
    with tarfile.open(archive) as opened:
        opened.extractall(tmp_path, members=[one for one in opened if one.isfile()])
    said = json.loads((tmp_path / "answers.json").read_text())
    site = Inline(Stored.in_folder(tmp_path / "data"))
    assert site.every("/audit")[-len(said["audit"]) :] == said["audit"]
    reader = site.with_token(said["token"])
    assert {path: reader.get(path) for path in said["json"]} == said["json"]
    assert {path: sha256(reader.http.get(path).content).hexdigest() for path in said["sha256"]} == said[
        "sha256"
    ]
    with site.catalogue.write() as tx:
        tx.execute(update(SessionRow).values(ends=2.0**40))  # it ended ten hours after the folder was made
    assert browser(site, said["cookie"]).get("/session").json()["name"] == "Reader 1"

    latest = said["json"]["/scans"]["items"][0]["id"]
    for part in ("overlay.jpg", "bscans/0.png", "lines", "layout", "map", "tracings.zip"):
        assert reader.get(f"/scans/{latest}/{part}")
    assert reader.get(f"/scans/{latest}/map", shows="change")["labels"]
    site.post("/remeasure")
    assert [scan["status"] for scan in site.settle()] == ["measured"] * 2
    assert [float(row["change_um"]) for row in site.values()] == pytest.approx([0, -4], abs=0.7)


def test_a_later_versions_catalogue_is_left_alone(any_site):
    with any_site.catalogue.write() as tx:
        tx.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(FoveolaError, match="later version"):
        any_site.catalogue.migrate()
    with pytest.raises(FoveolaError, match="another version"):
        any_site.catalogue.check_version()


def test_a_backup_restores_everything_onto_postgresql_and_s3_and_back(site, backing, tmp_path):
    url, place = backing.postgres.new_database(), "s3://foveola/restored"
    env = own_environment(FOVEOLA_DATABASE=url, FOVEOLA_STORE=place, **backing.s3.variables)

    def foveola(*arguments):
        return subprocess.run([FOVEOLA, *arguments], env=env, capture_output=True, text=True, cwd=tmp_path)

    for year in (0, 1):
        site.add(visit(year=year))
        site.settle()
    token = foveola("token", "Reader 1", "--data", "site").stdout.strip()
    site.add(visit(year=2))
    site.claim()  # a job in mid-work

    def contents(one):
        reports = one.every("/reports")
        return (
            reports,
            [one.get(f"/reports/{report['id']}/report.pdf") for report in reports],
            one.every("/scans"),
        )

    expected = contents(site)
    for command in (("backup", "first", "--data", "site"), ("restore", "first"), ("backup", "second")):
        assert (done := foveola(*command)).returncode == 0, done.stderr
    assert "already holds a catalogue" in foveola("restore", "first").stderr
    assert "holds no catalogue" in foveola("backup", "third", "--data", "nowhere").stderr

    for stored in (Stored(Catalogue(url), backing.s3.bucket(place)), Stored.in_folder(tmp_path / "second")):
        restored = Inline(stored)
        assert contents(restored.with_token(token)) == expected
        assert [scan["status"] for scan in restored.settle()] == ["measured"] * 3
        assert [float(row["change_um"]) for row in restored.values()] == pytest.approx([0, -2, -4], abs=0.7)


def test_a_backup_that_lacks_an_original_fails_and_cannot_be_mistaken_for_a_whole_one(site, tmp_path):
    site.add(visit())
    site.store.delete_under("originals")
    target = Stored.in_folder(tmp_path / "backup")
    with pytest.raises(FoveolaError, match="is gone"):
        copy_installation(site.stored, target, lambda *_: None)
    with pytest.raises(FoveolaError, match="is empty"):
        copy_installation(target, Stored.in_folder(tmp_path / "restored"), lambda *_: None)


def test_a_report_whose_arrays_went_in_mid_backup_is_made_again_and_a_backup_is_only_read(site, tmp_path):
    key = site.add(visit())
    site.settle()
    for arrays in filter(lambda key: "/visits/" in key, site.store.under("reports")):
        site.store.delete(arrays)
    copy_installation(site.stored, Stored.in_folder(tmp_path / "backup"), lambda *_: None)
    before = (tmp_path / "backup" / "catalogue.sqlite").read_bytes()
    copy_installation(
        *(Stored.in_folder(tmp_path / name) for name in ("backup", "restored")), lambda *_: None
    )
    assert (tmp_path / "backup" / "catalogue.sqlite").read_bytes() == before
    restored = Inline(Stored.in_folder(tmp_path / "restored"))
    restored.settle()
    assert restored.get(f"/scans/{key}/surfaces.npz").startswith(b"PK")
    assert len(restored.every("/reports", current=True)) == 1
