import re
from pathlib import Path

import pytest

from foveola.domain.errors import FoveolaError
from foveola.gateway.pacs.sources import Sources
from foveola.runtime.settings import Settings


@pytest.fixture
def read(tmp_path):
    def sources_of(text, **settings):
        (path := tmp_path / "sources.toml").write_text(text)
        return Sources.read(Settings.read(dicom_sources=path, **settings))

    return sources_of


def test_the_guides_example_is_valid(read, monkeypatch):
    monkeypatch.setenv("ARCHIVE_TOKEN", "sesame")
    monkeypatch.setattr("foveola.runtime.hosts.resolve", lambda host: set())
    guide = (Path(__file__).parents[3] / "docs" / "pacs.md").read_text()
    found = read(
        re.search(r"```toml\n(.*?)```", guide, re.DOTALL)[1],
        pacs="MY PACS@[::1]:104",
        allow_plaintext="dicom",
    )
    assert {name: one.issuer for name, one in found.items()} == {
        "eye-clinic": "STMARY",
        "research": "research",
        "local": "local",
    }
    assert found["local"].pacs.address == ("MY PACS", "::1", 104)
    assert "sesame" not in repr(found)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("issuer = ", "cannot be read as TOML"),
        ('issuer = ""', "sources.a: issuer"),
        ("[source.b]", "nothing outside"),
        ("caller = []", "caller: Extra"),
        ('callers = [{ ae_title = "X" }]', "callers.0.host: Field required"),
        ('callers = [{ ae_title = "X", host = "10.0.0.300" }]', "callers.0.host"),
        ('callers = [{ ae_title = "SEVENTEEN_LETTERS", host = "h" }]', "1 to 16"),
        ('tokens = ["t"]\n[sources.b]\ntokens = ["t"]', "the token t twice"),
        ("pacs = {}", "one of address and url"),
        ('pacs = { address = "pacs:104" }', "AET@HOST:PORT"),
        ('pacs = { address = "P@192.0.2.1:104" }', "without TLS"),
        ('pacs = { url = "http://192.0.2.1/web" }', "without TLS"),
        ('pacs = { url = "https://me:sesame@127.0.0.1" }', "without a password"),
        ('pacs = { url = "https://127.0.0.1", token = "sesame" }', "give a secret as"),
        ('pacs = { url = "https://127.0.0.1", token = { env = "NOT_SET" } }', "NOT_SET is empty"),
        ('pacs = { url = "https://127.0.0.1", send = ["jpeg"] }', "pacs.send.0"),
    ],
)
def test_a_faulty_source_is_refused_with_its_cause_and_no_secret(read, text, cause):
    with pytest.raises(FoveolaError, match=cause) as caught:
        read(f"[sources.a]\n{text}")
    assert "sesame" not in str(caught.value)
