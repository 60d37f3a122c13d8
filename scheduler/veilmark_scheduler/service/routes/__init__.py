"""The routes under /v1, one file a job. A caller names things; no path, key or spec is ever taken from one."""

from veilmark_scheduler.service.routes import files, place, releases, results, runs, series

ROUTERS = [runs.router, results.router, series.router, place.router, files.router, releases.router]
