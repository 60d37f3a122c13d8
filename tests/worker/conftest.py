from tests.support.reports import browser, visit

__all__ = ["browser", "visit"]
