"""Tables too large to hold, through a graphical model with a cap on its size. See docs/explanation/wide-tables.md."""

from veilmark_engine.graphical.model import Model
from veilmark_engine.graphical.search import check_required, fit
from veilmark_engine.graphical.workload import check_workload

__all__ = ["Model", "check_required", "check_workload", "fit"]
