"""Pages from the templates. All text is escaped."""

import base64
from typing import Any

import jinja2

from freeform.ensemble import Ensemble
from freeform.formats import tables

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("freeform.formats"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.filters["base64"] = lambda content: base64.b64encode(content).decode()


def fill(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values).strip() + "\n"


def notebook_summary(ensemble: Ensemble) -> str:
    summary = ensemble.summary()
    overview = tables.overview(ensemble, summary)
    return fill("notebook.html", overview=overview, notes=tables.notes_on(summary))
