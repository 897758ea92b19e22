"""Find a PACS's OCT, and fetch what is not here."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from time import time

from pydicom import Dataset
from pydicom.filereader import read_file_meta_info
from pydicom.uid import OphthalmicTomographyImageStorage
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from foveola.domain.errors import RefusedError
from foveola.gateway import garbage
from foveola.gateway.catalogue.pacs_tables import Move, Purpose, RouteRow, WantedRow
from foveola.gateway.catalogue.tables import PieceRow, ScanRow
from foveola.gateway.hub import Hub
from foveola.gateway.intake import identity_of
from foveola.gateway.pacs.arrivals import Stored, origin_of, take, wanted_as
from foveola.gateway.pacs.peer import Batch, CutShortError, DeclinedError, DownError, Level, Peer
from foveola.gateway.pacs.sources import Source
from foveola.ingest.outcome import refusing
from foveola.report.dicom.source import text
from foveola.runtime.errors import UnavailableError

OCT = "OPT"
REMEMBERED_S = 35 * garbage.DAY_S  # longer than polling looks back


def forget_wanted(hub: Hub) -> None:
    old = WantedRow.asked < time() - REMEMBERED_S
    with hub.catalogue.read() as tx:
        if not tx.scalar(select(WantedRow).where(old).limit(1)):
            return
    with hub.catalogue.write() as tx:
        tx.execute(delete(WantedRow).where(old))


@dataclass
class Fetcher:
    hub: Hub
    source: Source
    peer: Peer
    purpose: Purpose
    for_scan: str | None = None
    fetched: int = 0
    missed: int = 0  # instances, and one for each answer that is lacking or cut short
    unreadable: int = 0  # of those: the instances that came, and cannot be read
    fault: str = "the PACS did not send all that it lists, or sent it in a form that cannot be read"
    _statuses: dict[str, Stored] = field(default_factory=dict)  # of what has come, by UID

    @property
    def may_get_more(self) -> bool:
        """By trying again."""
        return self.missed > self.unreadable

    def studies(self, **keys: str) -> list[Dataset]:
        """Those that may hold OCT."""
        asked = dict.fromkeys(("StudyInstanceUID", "StudyDate", "ModalitiesInStudy"), "") | keys
        return [
            study
            for study in self._find("STUDY", **asked)
            if text(study, "StudyInstanceUID")
            and OCT in (text(study, "ModalitiesInStudy") or OCT).split("\\")
        ]

    def fetch(self, study: Dataset) -> None:
        """What fails is counted as `missed`, so that one bad series does not keep the others away."""
        for listed in self._series(text(study, "StudyInstanceUID")):
            asked = lacking = self._record(listed.uids)
            for way in self.peer.ways:
                if lacking:
                    self._try(
                        replace(listed, uids=lacking, whole=listed.whole and lacking == listed.uids), way
                    )
                    lacking = tuple(uid for uid in lacking if not self._has_arrived(uid))
            with self.hub.catalogue.read() as tx:  # what came and was not kept is no progress
                self.fetched += sum(self._is_here(tx, uid) for uid in asked)
            self.missed += len(lacking)
            self.unreadable += sum(self._statuses.get(uid) is Stored.CANNOT_UNDERSTAND for uid in lacking)

    def _find(self, level: Level, **keys: str) -> list[Dataset]:
        """As much as the PACS gives. Only a failure to list any study ends the work."""
        try:
            return self.peer.find(level, **keys)
        except UnavailableError as error:
            matches = error.matches if isinstance(error, CutShortError) else []
            if isinstance(error, DownError) or (level == "STUDY" and not matches):
                raise
            self.missed, self.fault = self.missed + 1, str(error)
            return matches

    def _series(self, study_uid: str) -> Iterator[Batch]:
        for series in self._find("SERIES", StudyInstanceUID=study_uid, SeriesInstanceUID="", Modality=OCT):
            if (series_uid := text(series, "SeriesInstanceUID")) and text(series, "Modality") in ("", OCT):
                keys = {"StudyInstanceUID": study_uid, "SeriesInstanceUID": series_uid}
                found = self._find("IMAGE", **keys, SOPInstanceUID="", SOPClassUID="")
                ours = (
                    one for one in found if text(one, "SOPClassUID") in ("", OphthalmicTomographyImageStorage)
                )
                uids = tuple(dict.fromkeys(filter(None, (text(one, "SOPInstanceUID") for one in ours))))
                yield Batch(study_uid, series_uid, uids, whole=len(uids) == len(found))

    def _record(self, uids: tuple[str, ...]) -> tuple[str, ...]:
        """Those to ask for. A poll also notes the others, so that it never undoes an erasure."""
        with self.hub.catalogue.read() as tx:
            here = {uid: self._is_here(tx, uid) for uid in uids if not self._was_polled(tx, uid)}
        if noted := [uid for uid in here if self.purpose is Purpose.POLL or not here[uid]]:
            with self.hub.catalogue.write() as tx:
                if self.for_scan and not tx.get(ScanRow, self.for_scan):
                    return ()  # erased meanwhile
                for uid in noted:
                    row = WantedRow(identity=identity_of(uid), asked=time(), arrived=here[uid], move=None)
                    row.source, row.purpose, row.for_scan = self.source.name, self.purpose, self.for_scan
                    tx.merge(row)
        return tuple(uid for uid in here if not here[uid])

    def _was_polled(self, tx: Session, uid: str) -> bool:
        row = tx.get(WantedRow, identity_of(uid)) if self.purpose is Purpose.POLL else None
        return bool(row and row.arrived and row.purpose == Purpose.POLL)

    def _is_here(self, tx: Session, uid: str) -> bool:
        """An upload of it does not count, nor does a fetched copy if results are now to be sent."""
        scan = tx.scalar(select(ScanRow).join(PieceRow).where(PieceRow.identity == identity_of(uid)))
        if scan is None or not scan.source:
            return False
        return self.purpose in (Purpose.HISTORY, Purpose.BACKFILL) or tx.get(RouteRow, scan.id) is not None

    def _has_arrived(self, uid: str) -> bool:
        wanted = wanted_as(self.hub, uid)
        return wanted is None or wanted.arrived

    def _try(self, batch: Batch, way: str) -> None:
        if way == "move":
            self._expect(batch, Move.ASKED)
        try:
            self.peer.fetch(batch, way, partial(self._take, batch))
        except DownError:
            raise
        except UnavailableError as error:
            self.fault = str(error)
            if way == "move" and isinstance(error, DeclinedError):
                self._expect(batch, None)  # a copy that comes now was forwarded, and is owed results
        if Stored.OUT_OF_RESOURCES in map(self._statuses.get, batch.uids):
            raise UnavailableError("what the PACS sends cannot be stored at present")

    def _expect(self, batch: Batch, move: Move | None) -> None:
        with self.hub.catalogue.write() as tx:
            asked = WantedRow.identity.in_(map(identity_of, batch.uids))
            tx.execute(update(WantedRow).where(asked).values(move=move))

    def _take(self, batch: Batch, path: Path) -> int:
        try:
            with refusing(""):
                uid = text(read_file_meta_info(path), "MediaStorageSOPInstanceUID")
        except RefusedError:
            return Stored.CANNOT_UNDERSTAND
        if uid in batch.uids and (wanted := wanted_as(self.hub, uid)):
            self._statuses[uid] = take(self.hub, path, origin_of(self.source), wanted)[0]
        return self._statuses.get(uid, Stored.SUCCESS)
