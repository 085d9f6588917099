"""What a column holds, from the many ways that papers head it."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

_LONGEST = 100
_RA, _DEC = "(ra|alpha|rightascension)", "(dec?|decl|declination|delta)"
_OFFSET = "(d|delta|diff|off|offset|rel|relative)"
_IMAGE = "(im|img|image|comp|component)"
_LENS = "(l|lens|g|gal|galaxy|cent(re|er)|deflector)"
_SOURCE = "(s|src|source|q|qso|quasar)"
_SEEN = "(obs|observed|meas|measured)"


def _either_way(one: str, other: str) -> str:
    return f"{one}{other}|{other}{one}"


_ROLES = {
    "ra": f"{_RA}|{_either_way(_RA, _IMAGE)}",
    "dec": f"{_DEC}|{_either_way(_DEC, _IMAGE)}",
    "dra": f"{_OFFSET}{_RA}|{_RA}(diff|off|offset|rel)",
    "ddec": f"{_OFFSET}{_DEC}|{_DEC}(diff|off|offset|rel)",
    "x": f"(theta)?x|theta1|{_either_way('x', f'({_OFFSET}|{_IMAGE}|pos)')}",
    "y": f"(theta)?y|theta2|{_either_way('y', f'({_OFFSET}|{_IMAGE}|pos)')}",
    "ra_lens": _either_way(_RA, _LENS),
    "dec_lens": _either_way(_DEC, _LENS),
    "x_lens": _either_way(f"(d?x|d{_RA})", _LENS),
    "y_lens": _either_way(f"(d?y|d{_DEC})", _LENS),
    "z_lens": f"zd|zdef|zcl|zcluster|{_either_way('(z|redshift)', _LENS)}",
    "z_source": _either_way("(z|redshift)", _SOURCE),
    "z": "z|redshift|zsp|zspec|specz",
    "kappa_ext": "k(appa)?ext",
    "position_sigma": "pos(ition)?(sig|sigma|err|error)|(e|sig|sigma|err)(pos|position|theta|xy)",
    "centre_sigma": "cen(tre|ter)?(sig|sigma|err|error)",
    "delay": f"{_SEEN}?((t|time)?delays?|dt|deltat|td|tdel|(time)?lag){_SEEN}?|days|arrivaltime|t",
    "from": "(delay|del)?from|fromimage|ref(erence)?image|image1|first",
    "to": "to|toimage|image2|second",
    "pair": "(image)?pair|images",
    "parity": "(image)?parity",
    "order": "(arrival)?order",
    "type": "type|kind|role|(image|object|obj)type",
    "lens": "(lens|cluster)(name|id|system)?|systemname|target",
    "image": f"{_IMAGE}(name|id|label|no)?|label|arc(id)?",
    "source": "source(name)?|src|family|knot",
    "system": "sys(tem)?(id)?",
    "name": "name|obj(ect)?(name|id)?|designation|quasar|qso",
    "id": "id",
}
_ROLE = re.compile("|".join(f"(?P<{role}>{words})" for role, words in _ROLES.items()))
_MEASURED = {"ra", "dec", "dra", "ddec", "x", "y", "delay", "kappa_ext"}
_ERROR = "(?:errors?|err|sigma|sig|uncertainty|unc|stddev|std)"
_SIDE = "(lo|low|lower|minus|down|hi|high|up|upper|plus)"
_ERROR_FORMS = [
    re.compile(form)
    for form in (
        f"{_ERROR}(?P<of>.*?){_SIDE}?",
        f"(?P<of>.*?){_SIDE}?{_ERROR}{_SIDE}?(?:component)?",
        f"e(?P<of>.+?){_SIDE}?",
        "s(?P<of>[xy])",
        "(?P<of>.+?)(plus|minus)",
    )
]
_SYMBOLS = {
    "\N{GREEK CAPITAL LETTER DELTA}": " delta ",
    "\N{INCREMENT}": " delta ",
    "\N{GREEK SMALL LETTER ALPHA}": " ra ",
    "\N{GREEK SMALL LETTER DELTA}": " dec ",
    "\N{GREEK SMALL LETTER SIGMA}": " sigma ",
    "\N{GREEK SMALL LETTER THETA}": " theta ",
    "\N{GREEK SMALL LETTER KAPPA}": " kappa ",
    "\N{MINUS SIGN}": "-",
    "\N{EN DASH}": "-",
    "\N{PRIME}": "'",
    "\N{RIGHT DOUBLE QUOTATION MARK}": '"',
    "±": " err ",
    "$": "",
}
_NOISE = re.compile(
    r"\\(mathrm|text|rm|it|bf)|cos[\s_\\(]*(dec?|delta)\)?|\(?(j?2000(\.0)?|icrs|fk5)\)?"
    r"|^(sky_?)?(coords?|pos(ition)?)\."
)
_BRACKETS = re.compile(r"[(\[]([^()[\]]*)[)\]]|/\s*([^/]+)$|(\"|'+|°)$")
_UNIT_SUFFIX = re.compile(
    "(.+?)(?:in)?((?:milli|micro)?arcsec(?:ond)?s?|arcmin|mas|uas|deg(?:rees?)?|rad|hours?|hms"
    "|dms|days?|years?|yr|pix(?:els?)?|px|kpc)"
)
_DIRECTION = re.compile(
    r"(?<![a-z])(?:(?:positive|\+)\s*)?(?:to\s+)?(?:the\s+)?(east|west|north|south)(?:wards?)?"
    r"(?:\s+(?:is\s+)?positive)?(?![a-z])"
)
_COMPASS = re.compile("(?:d|delta|x|y|dx|dy|offset)?(east|west|north|south)|(?:d|delta)([ewn])")
_POINTS = {"e": "east", "w": "west", "n": "north"}
_REFERENCE = re.compile(
    r"(?<![a-z])(?:rel(?:\.|ative)?[\s_]+to|from|w\.?r\.?t\.?)[\s_]+(?:image[\s_]+)?(\w+)", re.I
)
_TIME = r"t[_({]+([A-Za-z]\d?|\d)[)}]?"
_DIFFERENCE = re.compile(rf"{_TIME}\s*-\s*{_TIME}")


class Heading(NamedTuple):
    role: str = ""
    unit: str = ""
    direction: str = ""
    """A point of the compass; for a delay, "later" or "earlier"."""
    is_error: bool = False
    """With no role, it is the error of the column before it."""
    reference: str = ""
    """The A of "delay from A"."""


@lru_cache(maxsize=4096)
def understand(text: str) -> Heading:
    if len(text) > _LONGEST:
        return Heading()
    text = unicodedata.normalize("NFKC", text).translate(str.maketrans(_SYMBOLS)).strip()
    text = re.sub(r"(?<![A-Za-z])dE(?![A-Za-z])", "d east", text)  # Whereas DE is declination.
    text = re.sub(r"(?<=[(\[])\+?[EWN](?=[)\]])", lambda m: _POINTS[m[0][-1].lower()], text)
    # t_i - t_A and t_A - t_i give both the reference and the sign.
    if (ends := _DIFFERENCE.match(text)) and ends.groups().count("i") == 1:
        sign, start = ("later", ends[2]) if ends[1] == "i" else ("earlier", ends[1])
        return understand("dt" + text[ends.end() :])._replace(direction=sign, reference=start)
    reference = _REFERENCE.search(text)
    text = re.sub(r"\+/?-|\\pm", " err ", _REFERENCE.sub("", text).lower())
    text = _NOISE.sub("", re.sub(r"\^?\{?\\prime\s*\\prime\}?|\\arcsec", '"', text)).strip()
    heading = _with_qualifiers(text)
    if text.endswith(("+", "-")) and heading.role == "delay":
        heading = heading._replace(is_error=True)
    if text.startswith("-") and heading.role in ("dra", "ddec", "x", "y"):
        # The sign turns a known direction round; an x is left for the user to settle.
        opposite = {"dra": "west", "ddec": "south", "y": "south"}.get(heading.role, "")
        heading = heading._replace(direction=opposite)
    return heading._replace(reference=reference[1] if reference else "")


def squashed(text: str) -> str:
    return re.sub("[^a-z0-9]", "", text.lower())


def _with_qualifiers(text: str) -> Heading:
    """Brackets hold part of the name, as in "sigma(RA)", or else a unit and a direction."""
    brackets = list(_BRACKETS.finditer(text))
    for kept in range(len(brackets), -1, -1):
        name, qualifiers = text, []
        for bracket in reversed(brackets[kept:]):
            name = name[: bracket.start()] + name[bracket.end() :]
            qualifiers.append(bracket[bracket.lastindex or 0])
        # A mark such as " has no letters to spoil the name, and "delay (d)" is no "delayd".
        if any(not squashed(b[0]) and b[b.lastindex or 0].strip() for b in brackets[:kept]):
            continue
        said = " ".join(qualifiers)
        direction = _DIRECTION.search(said) or _DIRECTION.search(name)
        heading = _named(squashed(name)) or _named(squashed(_DIRECTION.sub("", name)))
        if heading:
            unit = _DIRECTION.sub("", said).strip(" ,;").removeprefix("in ")
            return heading._replace(
                unit=unit or heading.unit,
                direction=direction[1] if direction else heading.direction,
            )
    return Heading()


def _named(name: str) -> Heading | None:
    if heading := _bare(name):
        return heading
    if (split := _UNIT_SUFFIX.fullmatch(name)) and (heading := _bare(split[1])):
        return heading._replace(unit=split[2])
    return None


def _bare(name: str) -> Heading | None:
    if heading := _quantity(name):
        return heading
    for form in _ERROR_FORMS:
        if not (match := form.fullmatch(name)):
            continue
        if not match["of"]:
            return Heading(is_error=True)
        if (heading := _quantity(match["of"])) and heading.role in _MEASURED:
            return heading._replace(is_error=True)
    return None


def _quantity(name: str) -> Heading | None:
    if match := _ROLE.fullmatch(name):
        return Heading(match.lastgroup or "")
    if match := _COMPASS.fullmatch(name):
        direction = match[1] or _POINTS[match[2]]
        return Heading("x" if direction in ("east", "west") else "y", direction=direction)
    return None
