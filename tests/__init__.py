import os

# The tests run side by side, so NumPy gets one thread. This must precede its import.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
