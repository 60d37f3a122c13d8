"""`veilmark`, with the time of each call to a disk store appended to the file that STORE_TIMES names."""

import os
import runpy
import time

from veilmark_store.objects.disk import DiskObjects


def timed(method, log):
    def call(*arguments, **options):
        began = time.monotonic()
        try:
            return method(*arguments, **options)
        finally:
            os.write(log, b"%f\n" % (time.monotonic() - began))

    return call


if __name__ == "__main__":
    log = os.open(os.environ["STORE_TIMES"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for name in ("create", "get", "exists", "keys", "folders", "sweep"):
        setattr(DiskObjects, name, timed(getattr(DiskObjects, name), log))
    runpy.run_module("veilmark", run_name="__main__")
