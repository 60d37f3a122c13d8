"""Moves between public nodes, published so that any cut can be answered."""

from veilmark_engine.flows.fitting import fit
from veilmark_engine.flows.layers import MAX_PAIRS
from veilmark_engine.flows.network import Cut, Factors, Network, Pairs

__all__ = ["MAX_PAIRS", "Cut", "Factors", "Network", "Pairs", "fit"]
