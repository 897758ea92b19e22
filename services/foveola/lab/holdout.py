"""Pair each eye with a model that has never seen it: the only way that `foveola evaluate` gets a model."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from foveola.batch.run import Progress
from foveola.domain.errors import FoveolaError
from foveola.domain.options import Device, Method
from foveola.lab.record import fingerprints, read_record
from foveola.lab.tracings import Traced
from foveola.lab.training.own import Plan, train_model
from foveola.model.stage import SHIPPED, Model, load_model, prior_path, weights_path

Group = list[Traced]
"""The subjects that show one eye."""


@dataclass(frozen=True)
class Trial:
    seen: list[str]  # the subjects that are left out, because the model or its start learned from their eye
    no_prior: list[str]  # those segmented without the shape prior, because only that learned from their eye
    unseen: Iterator[tuple[Traced, Model]]  # trains each fold as it is reached


def group_eyes(subjects: Sequence[Traced], same_eye: Collection[Collection[str]] = ()) -> list[Group]:
    """Subjects are one eye if they are named together in `same_eye`, or share a traced B-scan."""
    names = [subject.name for subject in subjects]
    if unknown := sorted({name for group in same_eye for name in group} - {*names}):
        raise FoveolaError(f"--same-eye names {unknown[0]}, but the subjects are {', '.join(names)}")
    eyes: list[tuple[set[object], Group]] = []
    for subject in subjects:
        marks: set[object] = {*fingerprints([subject.pixels[subject.traced_bscans]])}
        marks |= {index for index, group in enumerate(same_eye) if subject.name in group}
        joined = [eye for eye in eyes if eye[0] & marks]
        eyes = [eye for eye in eyes if not eye[0] & marks]
        members = [one for _, group in joined for one in group]
        eyes.append((marks.union(*(own for own, _ in joined)), [*members, subject]))
    return [group for _, group in eyes]


def with_model(
    eyes: Sequence[Group], method: Method, device: Device, folder: Path | None, *, progress: Progress
) -> Trial:
    """One model for every eye that it did not learn from."""
    model, record = load_model(method, device, folder), read_record(weights_path(method, folder or SHIPPED))
    unseen = [eye for eye in eyes if not _is_seen(eye, record)]
    if not unseen:
        raise FoveolaError(
            f"{model.name} learned from all these eyes, so its accuracy on them would mislead: "
            "give other eyes, or use --leave-one-out"
        )

    no_prior = _seen_by_prior(unseen, method, folder or SHIPPED)

    def pairs() -> Iterator[tuple[Traced, Model]]:
        for done, eye in enumerate(unseen):
            progress(done, len(unseen))
            own = load_model(method, device, folder, prior=eye not in no_prior)
            yield from ((subject, own) for subject in eye)

    return Trial(_names(eye for eye in eyes if eye not in unseen), _names(no_prior), pairs())


def leave_one_out(eyes: Sequence[Group], plan: Plan, *, progress: Progress) -> Trial:
    """For each eye a model trained on all the others (Kajić et al. 2010, section 3)."""
    if len(eyes) < 2:
        raise FoveolaError("--leave-one-out needs at least two eyes")
    folds = [(eye, [one for other in eyes if other is not eye for one in other]) for eye in eyes]
    folds = [(eye, others) for eye, others in folds if not _is_seen(eye, plan.inherited(others))]
    if not folds:
        raise FoveolaError("the network to start from learned from all these eyes: add --from-scratch")
    unseen = [eye for eye, _ in folds]
    no_prior = _seen_by_prior(unseen, plan.method, SHIPPED)

    def pairs() -> Iterator[tuple[Traced, Model]]:
        for fold, (eye, others) in enumerate(folds):

            def within(done: int, total: int, fold: int = fold) -> None:
                progress(fold * total + done, len(folds) * total)

            within(0, 1)
            with TemporaryDirectory() as folder:
                train_model(others, plan, Path(folder), progress=within)
                model = load_model(plan.method, plan.device, Path(folder), prior=eye not in no_prior)
            yield from ((subject, model) for subject in eye)

    return Trial(_names(eye for eye in eyes if eye not in unseen), _names(no_prior), pairs())


def _is_seen(eye: Group, record: frozenset[str]) -> bool:
    """One learned B-scan rules out the whole eye, since its neighbours look much the same."""
    return not record.isdisjoint(fingerprints(subject.pixels for subject in eye))


def _seen_by_prior(eyes: Sequence[Group], method: Method, folder: Path) -> list[Group]:
    if method is not Method.NETWORK:
        return []
    record = read_record(prior_path(folder))
    return [eye for eye in eyes if _is_seen(eye, record)]


def _names(eyes: Iterable[Group]) -> list[str]:
    return sorted(subject.name for eye in eyes for subject in eye)
