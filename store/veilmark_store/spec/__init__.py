"""The TOML spec of a release."""

from veilmark_store.spec.load import load_spec, parse_spec
from veilmark_store.spec.release import Release

__all__ = ["Release", "load_spec", "parse_spec"]
