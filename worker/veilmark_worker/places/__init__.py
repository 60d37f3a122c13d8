"""Public places and the maps made of them: reading, locating, naming and drawing."""

from veilmark_worker.places.united_states import us_centres

__all__ = ["us_centres"]
