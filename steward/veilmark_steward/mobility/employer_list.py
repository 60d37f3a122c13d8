"""The public list of employers, and what it says of each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from veilmark_engine.weights import Ints
from veilmark_steward.mobility.options import Options
from veilmark_steward.mobility.panel import Notice, Panel, employer_codes
from veilmark_store.errors import BadData
from veilmark_store.spec.public_list import MAX_CODES
from veilmark_worker.reading import column_names, read_columns

EMPLOYER = "employer"


@dataclass(frozen=True)
class EmployerList:
    names: pd.MultiIndex  # by the employer columns
    codes: list[str]  # one text for each
    traits: pd.DataFrame  # the columns that employers may share, such as an area, as text; and the codes as EMPLOYER

    def positions(self, panel: Panel) -> Ints:
        """Each of the panel's employers' position in the list, or -1."""
        return np.asarray(pd.Index(self.codes).get_indexer(pd.Index(employer_codes(panel.employers))), dtype=np.int64)


def read_employer_list(path: str, options: Options, panel: Panel, notice: Notice) -> EmployerList:
    found = [name for name in column_names(path) if name.strip()]
    spelled = {name.strip().casefold(): name for name in found}
    own = [spelled.get(name.strip().casefold()) for name in options.employer]
    if own == [None]:
        own = [spelled.get("employer") or spelled.get("code")]
    keys = [name for name in own if name]
    if len(keys) < len(own):
        raise BadData(f"{path} needs a header with {', '.join(options.employer)}; it has {', '.join(found[:10])}.")
    frame = read_columns(path, keys=found).to_pandas(use_threads=False).drop_duplicates().reset_index(drop=True)
    if frame[keys].isna().any(axis=None):
        raise BadData(f"{path} has a row with no employer.")
    if not 0 < len(frame) <= MAX_CODES:
        raise BadData(f"{path} must list between 1 and {MAX_CODES:,} employers.")
    names = pd.MultiIndex.from_frame(frame[keys], names=options.employer)
    if names.has_duplicates:
        raise BadData(f"{path} describes the employer {employer_codes(names[names.duplicated()])[0]} in two ways.")
    traits = frame[[name for name in found if [name] != keys and name.strip().casefold() != EMPLOYER]]
    codes = employer_codes(names)
    listed = EmployerList(names, codes, traits.assign(**{EMPLOYER: codes}))
    rows = panel.rows_of_employer
    unlisted = rows[listed.positions(panel) < 0].sum()
    if unlisted == rows.sum():
        raise BadData(f"{path} has none of the panel's employers. Check that both spell their ids alike.")
    if unlisted:
        notice(f"Job-years at an employer that {path} does not list: {unlisted:,} of {rows.sum():,}.")
    return listed
