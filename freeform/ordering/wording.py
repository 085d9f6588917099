"""What the user is told, and asked."""

from collections.abc import Sequence
from typing import NamedTuple

from freeform.ordering.draws import PARITIES, Choice

SETTLE = (
    "give every image its parity and list them in order of arrival "
    "(in a table, fill in the columns parity and order)"
)
FROM_THE_LENS = "positions must be measured from the lens's centre"
_CONVENTION = "a delay is t(to) - t(from), positive if `to` arrives later"
AT_ODDS = f"they contradict each other; check their signs: {_CONVENTION}"
_MOST_LISTED = 4


class Wording(NamedTuple):
    names: Sequence[str]
    subject: str
    """Empty for a lens's only source, or else as in " of source 2"."""

    def spelled(self, choice: Choice) -> str:
        return ", ".join(
            f"{self.names[at]} ({PARITIES[choice.parities[at]]})" for at in choice.order
        )

    def chosen(self, choice: Choice, grounds: Sequence[str]) -> str:
        *others, last = grounds
        basis = f"{', '.join(others)} and {last}" if others else last
        return f"The images{self.subject} arrive as {self.spelled(choice)}, judging by {basis}."

    def left_open(self, choice: Choice) -> str:
        names = [self.names[at] for at in choice.order]
        pairs = [f"{names[first]} and {names[second]}" for first, second in choice.close]
        listed = ", or of ".join(pairs[:_MOST_LISTED]) + ", or of others" * bool(
            pairs[_MOST_LISTED:]
        )
        return (
            f"Nothing settles the order of {listed}{self.subject}: the likelier is listed first, "
            "and arrival_order is false, so that models may have either."
        )

    def rests_on_signs(self) -> str:
        return (
            f"The positions{self.subject} cannot confirm the delays' signs, on which these "
            f"parities rest: check that {_CONVENTION}."
        )

    def overruled(self, first: int, second: int, sigmas: float) -> str:
        return (
            f"The delays put {self.names[first]} before {self.names[second]}{self.subject}, but "
            f"only by {sigmas:.1f} sigma: check that {_CONVENTION}."
        )

    def unmodelled(self) -> str:
        return (
            f"No simple lens fits the data{self.subject}, so the positions were not used: check "
            f"that they are measured from the lens's centre, and that {_CONVENTION}."
        )

    def kept(self, likelier: Choice) -> str:
        return (
            f"The parities given{self.subject} were kept, but check them: by their positions the "
            f"images look like {self.spelled(likelier)}."
        )

    def question(self, choices: Sequence[Choice], is_modelled: bool) -> str:
        listed = "; or ".join(map(self.spelled, choices[:_MOST_LISTED]))
        listed += "; or others" * bool(choices[_MOST_LISTED:])
        if is_modelled:
            return f"more than one choice of parities fits: {listed}. To choose, {SETTLE}"
        return (
            f"no simple lens fits the data ({FROM_THE_LENS}; check any parities given), which "
            f"leaves the parities open, as in {listed}. To go on, {SETTLE}"
        )

    def incomplete(self, choice: Choice) -> str:
        return (
            f"these look like {self.spelled(choice)}, which is no full set of images "
            f"({FROM_THE_LENS}). If some are left out, set missing_images in the model, "
            f"and {SETTLE}"
        )

    def contradiction(self, first: int, second: int, choice: Choice, flip_fits: bool) -> str:
        remedy = (
            f"With every sign reversed they would fit: {_CONVENTION}"
            if flip_fits
            else f"Reversing every sign would not fit either: check the names; {_CONVENTION}"
        )
        return (
            f"they put {self.names[first]} before {self.names[second]}, but the images look like "
            f"{self.spelled(choice)}, in that order. {remedy}. If the delays are right, {SETTLE}"
        )

    def starts_late(self, choice: Choice) -> str:
        return (
            f"they give the order {self.spelled(choice)}, but the first image to arrive is always "
            f"a minimum. Check the parities, and that {_CONVENTION}"
        )
