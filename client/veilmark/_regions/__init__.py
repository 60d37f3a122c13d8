"""The work behind `veilmark regions`."""
