"""Pages from the templates. All text is escaped."""

import base64
from typing import Any

import jinja2

from freeform.ensemble import Ensemble
from freeform.formats import joint_tables, tables
from freeform.joint_ensemble import JointEnsemble

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("freeform.formats"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.filters["base64"] = lambda content: base64.b64encode(content).decode()


def fill(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values).strip() + "\n"


def notebook_summary(result: Ensemble | JointEnsemble) -> str:
    summary = result.summary()
    if isinstance(result, JointEnsemble):
        shown = joint_tables.headline(result, summary, in_brief=True)
    else:
        shown = [tables.overview(result, summary)]
    return fill("notebook.html", shown=shown, notes=tables.notes_on(summary))
