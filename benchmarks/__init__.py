"""Measurements of Veilmark beside other libraries. Run each from the checkout, as `python -m benchmarks.NAME`."""
