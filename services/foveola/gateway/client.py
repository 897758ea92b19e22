"""Send scans to a gateway, as `foveola submit` does."""

import os
import ssl
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from time import sleep
from typing import Any

import httpx

from foveola.domain.errors import FoveolaError, RefusedError
from foveola.ingest.outcome import Found
from foveola.runtime.hosts import is_loopback

TRIES = 5  # sending a scan twice changes nothing, so any failure may be tried again
POLL_S = 0.25


class Gateway:
    def __init__(self, url: str, token: str, *, ca: Path | None = None, plaintext: bool = False) -> None:
        try:
            base, trusted = httpx.URL(url), ssl.create_default_context(cafile=ca)
        except (httpx.InvalidURL, OSError):
            raise FoveolaError("the URL or the CA file cannot be read") from None
        if base.scheme not in ("http", "https") or not base.host:
            raise FoveolaError("give the gateway's URL as https://host:port")
        is_local = is_loopback(base.host)
        if base.scheme == "http" and not (plaintext or is_local):
            raise FoveolaError("refusing to send scans over a network without TLS: use https, or --plaintext")
        self._reached = False  # until then, a refused connection means a wrong URL and not a restart
        self._http = httpx.Client(
            base_url=f"{url.rstrip('/')}/api/v1",
            headers={b"authorization": f"Bearer {token.strip()}".encode()},
            timeout=httpx.Timeout(300, connect=10),
            verify=trusted,
            trust_env=not is_local,  # a proxy cannot reach this machine's loopback
        )

    def send(self, found: Found, *, bulk: bool) -> dict[str, Any]:
        """The scan as the API shows it, with its `outcome`. Raises `RefusedError` if it was not taken."""
        fields = {name: str(value) for name, value in found.given.known.items()} | {
            "series": str(found.series)
        }
        with ExitStack() as opened:
            try:
                files = [
                    ("file", (_name(path), opened.enter_context(path.open("rb")))) for path in found.files()
                ]
            except OSError as error:
                raise RefusedError(f"it cannot be opened: {error.strerror}") from None
            answer = self._ask("POST", "/scans", params={"bulk": bulk}, data=fields, files=files)
        scan: dict[str, Any] = answer["items"][0]
        return scan

    def await_scans(self, ids: Iterable[str]) -> Iterator[dict[str, Any]]:
        """Each scan once it is no longer queued."""
        for scan_id in ids:
            polls = 0
            while (scan := self._ask("GET", f"/scans/{scan_id}"))["status"] == "queued":
                sleep(POLL_S * 1.2 ** min(polls := polls + 1, 20))
            yield scan

    def _ask(self, method: str, path: str, **parts: Any) -> Any:
        for tries in range(TRIES):
            sleep(2**tries - 1)
            try:
                response = self._http.request(method, path, **parts)
            except httpx.TransportError as error:
                fault = f"the gateway cannot be reached: {error}"
                if isinstance(error, httpx.ConnectError) and not self._reached:
                    break
                continue
            self._reached = True
            if response.is_success:
                return response.json()
            is_ours = response.headers.get("content-type") == "application/json"
            detail = response.json().get("detail") if is_ours else response.reason_phrase
            if response.status_code in (409, 413, 422):
                raise RefusedError(str(detail))
            fault = f"the gateway answered {response.status_code}: {detail}"
            if not response.is_server_error:
                break
        raise FoveolaError(fault)


def _name(path: Path) -> str:
    return os.fsencode(path.name).decode(errors="replace")
