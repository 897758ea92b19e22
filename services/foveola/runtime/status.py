"""The one map between our errors and gRPC's status codes."""

from grpc import StatusCode

from foveola.domain.errors import OtherPatternError, RefusedError
from foveola.runtime.errors import FailedError, MissingError, UnavailableError, describe

JOB_HEADER = "foveola-job"
CODE_HEADER = "foveola-code"  # a replica that runs other code turns the call away, as in an upgrade
STARTED_HEADER = "foveola-started"  # sent once a replica takes the work on

MAX_DETAIL_BYTES = 2000  # gRPC rejects metadata past 8 KiB, and spends three bytes on one that is not ASCII
# A hundred fully pinned visits pass gRPC's own 4 MiB, and it answers that as it does a busy replica.
# The gateway's doors bound what a message can hold.
ANY_SIZE = ("grpc.max_receive_message_length", -1)


class BusyError(UnavailableError):
    """A replica has all the calls that it will take."""


# The first that fits is used. A stage answers ABORTED, because UNAVAILABLE is how its own death looks.
_MAP: tuple[tuple[type[Exception], StatusCode, str], ...] = (
    (OtherPatternError, StatusCode.OUT_OF_RANGE, "refused"),
    (RefusedError, StatusCode.INVALID_ARGUMENT, "refused"),
    (MissingError, StatusCode.NOT_FOUND, "missing"),
    (BusyError, StatusCode.RESOURCE_EXHAUSTED, "busy"),
    (UnavailableError, StatusCode.ABORTED, "unavailable"),
)


def to_status(error: Exception) -> tuple[StatusCode, str, str]:
    """The code, the text, and the outcome's name in the metrics."""
    for kind, code, outcome in _MAP:
        if isinstance(error, kind):
            detail = str(error).encode(errors="backslashreplace")[:MAX_DETAIL_BYTES]
            return code, detail.decode(errors="ignore"), outcome
    return StatusCode.INTERNAL, describe(error), "failed"


def from_status(stage: str, code: StatusCode, detail: str, *, started: bool) -> Exception:
    for kind, known, _ in _MAP:
        if code is known:
            return kind(detail)
    if not started:
        return UnavailableError(f"the {stage} service cannot be reached: {detail}")
    cause = {StatusCode.INTERNAL: detail, StatusCode.DEADLINE_EXCEEDED: "it passed its deadline"}
    return FailedError(f"the {stage} service failed on it: {cause.get(code, 'it stopped in mid-work')}")
