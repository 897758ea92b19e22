"""The jobs that go through a PACS by date: polling for new scans, and back-filling old ones."""

from datetime import date, timedelta

from foveola.domain.errors import RefusedError
from foveola.gateway.catalogue.pacs_tables import Purpose, SurveyRow
from foveola.gateway.catalogue.tables import JobRow
from foveola.gateway.hub import Hub
from foveola.gateway.jobs.leases import Handler
from foveola.gateway.jobs.queue import BACKFILL, POLL, enqueue, find, finishing
from foveola.gateway.metrics import RETRIEVALS
from foveola.gateway.pacs.connection import connect
from foveola.gateway.pacs.fetching import OCT, Fetcher
from foveola.gateway.pacs.sources import MAX_POLL_DAYS, Pacs
from foveola.runtime import logs
from foveola.runtime.errors import UnavailableError

DAY = timedelta(days=1)
RETRIES = 10  # of a day that a back-fill gets only in part: about eight minutes


def keep_polling(hub: Hub) -> None:
    """Each source has one job, however many gateways there are, and the job asks for its own next run.

    During an upgrade, a gateway that does not know the source yet may end it.
    """
    polled = [name for name, source in hub.sources.items() if source.pacs and source.pacs.poll_s]
    with hub.catalogue.read() as tx:
        lacking = [name for name in polled if not find(tx, POLL, name)]
    for name in lacking:
        with hub.catalogue.write() as tx:
            if not tx.get(SurveyRow, name):
                tx.add(SurveyRow(id=name, source=name, purpose=Purpose.POLL, day=date.today()))
            enqueue(hub, tx, POLL, name, afresh=False)


def _poll(hub: Hub, job: JobRow) -> None:
    pacs, today = hub.sources.pacs_of(job.subject), date.today()
    if not (pacs and pacs.poll_s):
        with finishing(hub, job) as tx:  # so that polling which is turned on again does not start far back
            tx.delete(tx.get_one(SurveyRow, job.subject))
        return
    with hub.catalogue.read() as tx:
        survey = tx.get_one(SurveyRow, job.subject)
    # From the last poll that succeeded, so that an outage leaves no gap. A scanner's clock may be ahead.
    fetcher = _fetch_days(hub, pacs, survey, min(survey.day, today) - pacs.poll_days * DAY, today + DAY)
    # Not getting what is listed is an outage too. One bad file must not hold it for ever.
    earliest = today - (MAX_POLL_DAYS - pacs.poll_days) * DAY
    day = max(survey.day, earliest) if fetcher.may_get_more else today
    with finishing(hub, job) as tx:
        tx.get_one(SurveyRow, survey.id).day = day
        enqueue(hub, tx, POLL, survey.id, in_s=pacs.poll_s)
        if following := find(tx, POLL, survey.id):
            following.created = following.due  # until then it is no backlog


def _backfill(hub: Hub, job: JobRow) -> None:
    """A day a run, so that a restart loses little."""
    with hub.catalogue.read() as tx:
        survey = tx.get_one(SurveyRow, job.subject)
    if not (pacs := hub.sources.pacs_of(survey.source)):
        raise RefusedError(f"the source {survey.source} no longer has a PACS")
    fetcher = _fetch_days(hub, pacs, survey, survey.day, survey.day)
    with hub.catalogue.write() as tx:
        tx.get_one(SurveyRow, survey.id).fetched += fetcher.fetched
    if fetcher.may_get_more and (fetcher.fetched or job.delays < RETRIES):
        raise UnavailableError(fetcher.fault)
    with finishing(hub, job) as tx:
        row = tx.get_one(SurveyRow, survey.id)
        row.day, row.missed = row.day + DAY, row.missed + fetcher.missed
        if row.last_day and row.day <= row.last_day:
            enqueue(hub, tx, BACKFILL, row.id, bulk=True)


def _fetch_days(hub: Hub, pacs: Pacs, survey: SurveyRow, first: date, last: date) -> Fetcher:
    """A query a day, because a PACS may cut a long answer short without saying so."""
    try:
        with connect(hub.settings, pacs) as peer:
            fetcher = Fetcher(hub, hub.sources[survey.source], peer, Purpose(survey.purpose))
            for day in (first + count * DAY for count in range((last - first).days + 1)):
                for study in fetcher.studies(StudyDate=f"{day:%Y%m%d}", ModalitiesInStudy=OCT):
                    fetcher.fetch(study)
    except Exception:
        RETRIEVALS.labels("failed").inc()
        raise
    RETRIEVALS.labels("failed" if fetcher.missed else "done").inc()
    if fetcher.missed:
        logs.warn("instances not fetched", source=survey.source, count=fetcher.missed, cause=fetcher.fault)
    return fetcher


HANDLERS = Handler(POLL, _poll), Handler(BACKFILL, _backfill)
