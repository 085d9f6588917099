"""Weigh the positions, the delays and the parities given; then choose, ask or refuse."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from freeform.lens import SAME_PLACE, Lens
from freeform.ordering import topology
from freeform.ordering.delays import Timing
from freeform.ordering.draws import BLANK, MAX, MIN, PARITIES, PARITY_DOUBT, Choice, Draws, Integers
from freeform.ordering.geometry import Bodies, Geometry
from freeform.ordering.wording import AT_ODDS, FROM_THE_LENS, Wording
from freeform.schema import FieldError

_DRAWS = (2000, 8000, 30_000)
"""Each is for a lens of which the one before leaves too few."""
_ENOUGH, _FEWEST = 100, 10
"""Effective draws."""
_WORTH_LISTING = 0.002
_UNLIKELY, _RULED_OUT = 0.25, 0.002
"""Probabilities, by the positions, of an order that the delays are sure of."""
_FLIP_ODDS = 3
"""Refuse delays that fit this many times better with their signs reversed."""
_WORTH_A_WORD = 2.0
"""Deviations by which a delay opposes the order that is chosen."""


def ordered(lens: Lens, index: int, is_blank: Sequence[bool]) -> tuple[Lens, tuple[str, ...]]:
    """The lens with the images of `sources[index]` in order of arrival, each with a parity.

    The order in which they are listed is ignored, as is the parity of any that `is_blank`. The
    sentences say what was chosen. Raises FieldError, placed within the source, if the parities
    are in doubt or the delays contradict the positions.
    """
    case = _Case(lens, index, is_blank)
    choice, notes = case.decide()
    images = tuple(
        dataclasses.replace(case.images[at], parity=PARITIES[choice.parities[at]])
        for at in choice.order
    )
    lens = lens.with_source(index, images=images)
    if choice.close:
        lens = dataclasses.replace(lens, model=dataclasses.replace(lens.model, arrival_order=False))
        notes += (case.wording.left_open(choice),)
    return lens, notes


class _Case:
    """One source, with its images numbered from the outermost in."""

    def __init__(self, lens: Lens, index: int, is_blank: Sequence[bool]) -> None:
        source = lens.sources[index]
        radii = np.abs(source.points)
        names = [image.name for image in source.images]
        listing = np.lexsort((names, -(radii / radii.max()).round(9)))
        self.images = [source.images[at] for at in listing]
        known = [PARITIES.index(image.parity) for image in self.images]
        self.known: Integers = np.where(np.array(is_blank)[listing], BLANK, known)
        self.is_at_origin = radii.min() < SAME_PLACE and self.known[-1] == BLANK
        self.missing_images = lens.model.missing_images
        self.timing = Timing(source, listing)
        errors = lens.position_sigma or 0, lens.centre_sigma or 0
        self.geometry = Geometry(source.points[listing], _bodies(lens, index), *errors)
        subject = f" of source {source.name or index + 1}" * bool(lens.more_sources)
        self.wording = Wording([image.name for image in self.images], subject)

    def decide(self) -> tuple[Choice, tuple[str, ...]]:
        unaided = self._by_place()
        is_disputed = unaided is not None and unaided.share(self.known) < _RULED_OUT
        if unaided and not is_disputed:
            by_place = unaided.with_parities(self.known)
            self._check_origin(by_place)
            self._check_delays(by_place)
            draws = self._timed(by_place)
            if draws.effective_count >= _FEWEST:
                choice = self._choose(draws, is_modelled=True)
                return choice, self._notes(choice, by_place)
        self._check_origin(None)
        choice = self._choose(self._by_delays(), is_modelled=False)
        return choice, self._notes(choice, None, unaided if is_disputed else None)

    def _by_place(self) -> Draws | None:
        """From the positions alone, but enough to outlast the delays and the parities given."""
        if not self.geometry.is_modelled:
            return None
        for count in _DRAWS:
            every = self.geometry.draws(count)
            draws = topology.plausible(every, self.geometry.points, self.missing_images)
            if self._timed(draws.with_parities(self.known)).effective_count > _ENOUGH:
                break
        return draws if draws.effective_count >= _FEWEST else None

    def _timed(self, draws: Draws, sign: int = 1) -> Draws:
        return draws.weighted(self.timing.likelihood(draws, sign))

    def _by_delays(self) -> Draws:
        """From the delays, the parities given and topology. Outer images tend to be earlier."""
        times, is_allowed = self.timing.times(_DRAWS[-1])
        if not is_allowed.any():
            raise FieldError("delays", cause=AT_ODDS)
        guesses = np.random.default_rng(0).integers(len(PARITIES), size=times.shape)
        parities = np.where(self.known[:, None] == BLANK, guesses, self.known[:, None])
        outer, inner = np.triu_indices(len(times), 1)
        overtakings = sum(times[i] > times[j] for i, j in zip(outer, inner, strict=True))
        draws = Draws(parities, times, is_allowed * np.exp(-overtakings / len(times)))
        return topology.plausible(draws, None, self.missing_images)

    def _choose(self, draws: Draws, is_modelled: bool) -> Choice:
        choices = draws.choices(_WORTH_LISTING)
        best = choices[0]
        if best.probability < 1 - PARITY_DOUBT or draws.effective_count < _FEWEST:
            raise FieldError("images", cause=self.wording.question(choices, is_modelled))
        self._check_origin(draws)
        if not self.missing_images:
            self._check_topology(best)
        return best

    def _check_origin(self, draws: Draws | None) -> None:
        """An image at the origin is far more often a mistake than a full set's maximum."""
        if not self.is_at_origin:
            return
        if draws is None or draws.choices(1)[0].parities[-1] != MAX or len(self.images) % 2 == 0:
            cause = f"{self.images[-1].name} is at (0, 0), but {FROM_THE_LENS}, not from an image"
            raise FieldError("images", cause=f"{cause}; if it is the central one, give parity max")

    def _check_delays(self, by_place: Draws) -> None:
        chances = np.where(self.timing.is_sure, by_place.precedence(), 1)
        if chances.min() > _UNLIKELY:
            return
        given, flipped = (self._timed(by_place, sign).weights.sum() for sign in (1, -1))
        flip_fits = bool(flipped > max(_FLIP_ODDS * given, _RULED_OUT * by_place.weights.sum()))
        if flip_fits or chances.min() < _RULED_OUT:
            first, second = divmod(int(chances.argmin()), len(chances))
            draws = self._timed(by_place, -1) if flip_fits else by_place
            cause = self.wording.contradiction(first, second, draws.choices(1)[0], flip_fits)
            raise FieldError("delays", cause=cause)

    def _check_topology(self, choice: Choice) -> None:
        """Parities that are all the user's own are left for the model to judge."""
        if not topology.is_countable(choice.parities):
            if BLANK in self.known:
                raise FieldError("images", cause=self.wording.incomplete(choice))
        elif choice.parities[choice.order[0]] != MIN and self.timing.sigmas.any():
            raise FieldError("delays", cause=self.wording.starts_late(choice))

    def _notes(
        self, choice: Choice, by_place: Draws | None, disputing: Draws | None = None
    ) -> tuple[str, ...]:
        has_parities, sigmas = bool(np.any(self.known != BLANK)), self.timing.sigmas
        grounds = ["their positions"] * bool(by_place) + ["the delays"] * bool(sigmas.any())
        grounds += ["the parities given"] * has_parities
        notes = [self.wording.chosen(choice, grounds or ["topology"])]
        if disputing:
            notes.append(self.wording.kept(disputing.choices(1)[0]))
        elif not by_place:
            notes.append(self.wording.unmodelled())
        elif sigmas.any() and by_place.share(choice.parities) < 1 - PARITY_DOUBT:
            notes.append(self.wording.rests_on_signs())
        against = np.tril(sigmas[choice.order][:, choice.order])
        if against.max() > _WORTH_A_WORD:
            first, second = choice.order[list(divmod(int(against.argmax()), len(against)))]
            notes.append(self.wording.overruled(first, second, against.max()))
        return tuple(notes)


def _bodies(lens: Lens, index: int) -> Bodies:
    """The perturbers as this source feels them, the nearest first."""
    bodies = sorted(lens.perturbers, key=lambda body: abs(complex(body.x, body.y)))
    is_point = np.array([body.kind == "point" for body in bodies], bool)
    radii = np.array([body.theta_E for body in bodies]).reshape(-1, 2).T
    if index and bodies:
        strength = lens.distances().strength_at(lens.sources[index].z_source)
        radii = radii * np.where(is_point, np.sqrt(strength), strength)
    return Bodies(np.array([complex(body.x, body.y) for body in bodies], complex), is_point, radii)
