"""Two ways to deliver the same tasks: a process pool, which needs no server, and Celery."""
