"""The audit's cases for the kinds that read a panel, and what it looks at in their results."""

from functools import partial

import numpy as np
import pyarrow as pa

from veilmark_engine.weights import Floats
from veilmark_steward.audit.cases import SPLIT_UNIT, Case, Columns, by_region
from veilmark_store.spec.panels import EmployerEffectsStatistic, PanelStatistic

_YEARS = [0, 1]
_PANEL = {"year": "year", "log_wage": "wage", "years": _YEARS}
_STAFF = 300


def cases() -> list[Case]:
    effects = [{"kind": "employer_effects", "employer": "party", "employers": [0, 1], **_PANEL}]
    histories = [{"kind": "histories", "employer": "party", "employer_class": "class", "classes": 2, **_PANEL}]
    moves = [{"kind": "employer_moves", "worker": "party", "max_weight": 2, **_PANEL}]
    staff, worker, year = np.arange(_STAFF), np.repeat(np.arange(_STAFF), 2), np.tile(_YEARS, _STAFF)
    stayers = _rows(unit=1 + worker, piece=1 + worker, party=1, year=year, wage=0.1)
    # The added worker holds many jobs at once, and the added employer lets its whole staff go.
    only_worker = _rows(unit=0, piece=-1 - worker, party=0, year=year, wage=9.0)
    only_mover = _rows(unit=0, piece=-1 - worker, party=year, year=year, wage=0.1)
    hirers = _rows(unit=1 + staff, piece=1 + staff, party=staff, year=1, wage=0.1)
    closing = _rows(unit=0, piece=-1 - staff, party=staff, year=0, wage=0.1)
    case = partial(Case, exposes=SPLIT_UNIT)
    return [
        case("employer_effects", "an employer's only worker", effects, stayers, 200, own=only_worker),
        case("histories", "the only mover", histories, stayers, 120, own=only_mover),
        case("employer_moves", "an employer that closes", moves, hirers, 200, own=closing, control=True),
    ]


def features(case: Case, statistic: PanelStatistic, table: pa.Table, regions: int) -> Floats:
    if isinstance(statistic, EmployerEffectsStatistic):
        return np.column_stack([by_region(table, name, regions) for name in ("employment", "value")])
    counts = by_region(table, "count", regions)
    return np.column_stack([counts.sum(axis=1), counts.max(axis=1), counts[:, :4]])


def _rows(**columns: object) -> Columns:
    rows = dict(zip(columns, np.broadcast_arrays(*map(np.asarray, columns.values())), strict=True))
    return rows | {"class": 1 + rows["party"] % 2}
