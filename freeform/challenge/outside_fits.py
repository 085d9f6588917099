"""Give another code's Fermat differences their delays and redshifts, from the observer's sheets."""

import math
import os
from collections import defaultdict

from freeform.errors import InputError
from freeform.formats import challenge_folder, fermat_table, observer_sheet
from freeform.formats.fermat_table import Row
from freeform.formats.observer_sheet import LETTERS, Sheet
from freeform.formats.text import raise_any
from freeform.lens import ExternalConvergence

type _Path = str | os.PathLike[str]


def completed(
    table: _Path, folder: _Path | None
) -> tuple[dict[str, list[Row]], dict[str, ExternalConvergence | None]]:
    """The rows of each lens, and the kappa_ext of those that have a sheet. A table's own numbers
    win over a sheet's. Raises InputError."""
    rows, faults = fermat_table.read(table), []
    cases = challenge_folder.find(folder) if folder is not None else []
    names = {row.lens.casefold(): row.lens for row in rows}
    sheets = {
        names[case.name.casefold()]: observer_sheet.read(case.sheet)
        for case in cases
        if case.name.casefold() in names
    }
    if cases and not sheets:
        raise InputError(f"{table}: lens: none is in {folder}, whose IDs are like {cases[0].name}")
    places = {name: (sheet.z_lens, sheet.z_source) for name, sheet in sheets.items()}
    places |= {row.lens: (row.z_lens, row.z_source) for row in rows if row.z_lens and row.z_source}
    by_lens = defaultdict[str, list[Row]](list)
    for row in rows:
        sheet = sheets.get(row.lens)
        row = _with_delay(row, sheet) if row.delay is None and sheet else row
        if row.delay is not None and row.lens in places:
            z_lens, z_source = places[row.lens]
            by_lens[row.lens].append(row._replace(z_lens=z_lens, z_source=z_source))
            continue
        cause = f"{folder} has no lens {row.lens}" if folder else "no folder of sheets is given"
        if sheet:
            cause = f"its sheet has only the images {LETTERS[: len(sheet.delays) + 1]}"
        key = "delay" if row.delay is None else "z_lens"
        faults.append(f"{table}, line {row.line}, {key}: is missing, and {cause}")
    raise_any(faults)
    if not by_lens:
        raise InputError(f"{table}: has no rows")
    return dict(by_lens), {name: sheet.kappa_ext for name, sheet in sheets.items()}


def _with_delay(row: Row, sheet: Sheet) -> Row:
    days = dict(zip(LETTERS, (0, *sheet.delays), strict=False))
    errors = dict(zip(LETTERS, (0, *sheet.delay_errors), strict=False))
    if not {row.from_, row.to} <= days.keys():
        return row
    error = math.hypot(errors[row.to], errors[row.from_])
    return row._replace(delay=days[row.to] - days[row.from_], delay_error=error)
