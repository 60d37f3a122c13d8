"""A published run's files. A withdrawn run's report says so before anything else."""

import mimetypes
from typing import Annotated

from fastapi import Query, Request, Response

from veilmark_scheduler.service.access import Reading
from veilmark_scheduler.service.pieces import Pieces
from veilmark_scheduler.service.release_reader import ReleaseReader
from veilmark_scheduler.service.rendering import render
from veilmark_scheduler.service.routes.base import LATEST, RUN, Revision, run_headers
from veilmark_scheduler.service.routes.queued import queued_router
from veilmark_scheduler.service.tables import ShelvedBytes
from veilmark_store.published import Published
from veilmark_store.runs.events import Withdrawal

# A report is shown in an origin of its own, where it can reach neither the network nor the token. It may offer a
# download and be printed.
_POLICY = (
    "sandbox allow-scripts allow-downloads allow-modals; "
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"
)

router = queued_router(lambda queues, _: queues.whole_tables)
Original = Annotated[bool, Query(description="The stored bytes, with no notice of a withdrawal added.")]


@router.get(RUN + "/files/{path:path}", response_class=Response, response_description="The file.")
def get_file(
    reading: Reading, request: Request, period: str, path: str, revision: Revision = None, original: Original = False
) -> Response:
    """A file that the run's manifest lists, such as `1/statement.txt`."""
    return _file(reading, request, reading.published(period, revision), path, original)


@router.get(LATEST + "/files/{path:path}", response_class=Response, response_description="The file.")
def get_latest_file(reading: Reading, request: Request, path: str, original: Original = False) -> Response:
    """A file of the newest published run that is not withdrawn."""
    return _file(reading, request, reading.latest(), path, original)


def _file(reading: ReleaseReader, request: Request, published: Published, path: str, original: bool) -> Response:
    data, withdrawal = reading.file(published, path), published.withdrawal()
    headers = run_headers(published, withdrawal) | {"Content-Security-Policy": _POLICY}
    if withdrawal and not original:
        if path.endswith(".html"):
            data = ShelvedBytes([_with_banner(b"".join(data.pieces()), reading, published, withdrawal)])
        elif not path.endswith(".txt"):
            name = path.rpartition("/")[2]
            headers["Content-Disposition"] = f'attachment; filename="WITHDRAWN-{name}"'
        elif "text/html" in request.headers.get("accept", ""):  # a person, and not a program that checks the hash
            notice = f"WITHDRAWN on {withdrawal.at:%Y-%m-%d}: {withdrawal.reason}\n\n"
            data = ShelvedBytes([notice.encode(), *data.pieces()])
    headers["Content-Length"] = str(data.length)
    return Pieces(data.pieces(), mimetypes.guess_type(path)[0] or "application/octet-stream", headers)


def _with_banner(page: bytes, reading: ReleaseReader, published: Published, withdrawal: Withdrawal) -> bytes:
    standing = [each.run.revision for each in reading.runs(published.run.period) if each.state == "published"]
    banner = render("withdrawn.html", withdrawal=withdrawal, instead=max(standing, default=None)).encode()
    # Users' text in a report is escaped, so the first such tag is the page's own.
    head, body, rest = page.partition(b"<body>")
    if not body:
        return banner + page
    # The report's own policy allows no other style after the <meta> that states it, so this one goes before.
    head = head.replace(b"<meta", f"<style>{render('withdrawn.css')}</style><meta".encode(), 1)
    return head.replace(b"<title>", b"<title>WITHDRAWN: ", 1) + body + banner + rest
