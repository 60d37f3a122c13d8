"""Temporary folders for tasks. They hold confidential rows, so those left by killed processes are removed too."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "veilmark-task-"


@contextmanager
def own_temporary_folder() -> Iterator[None]:
    """Keep this process's temporary files in one folder, and remove those that dead processes left."""
    shared = Path(tempfile.gettempdir())
    remove_abandoned_folders()
    draft = Path(tempfile.mkdtemp(prefix="veilmark-"))
    with _locked(draft):
        # Named only once it is locked, so that it never looks abandoned.
        folder = draft.rename(shared / f"{_PREFIX}{draft.name.removeprefix('veilmark-')}")
        tempfile.tempdir = str(folder)
        try:
            yield
        finally:
            tempfile.tempdir = str(shared)
            shutil.rmtree(folder, ignore_errors=True)


def remove_own_folder() -> None:
    """Remove this process's folder now, since it is about to exit without leaving `own_temporary_folder`."""
    if (folder := Path(tempfile.gettempdir())).name.startswith(_PREFIX):
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned_folders() -> None:
    for left in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(left):
            shutil.rmtree(left)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock the folder until the block or the process ends. Raises `OSError` while another process holds the lock."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
