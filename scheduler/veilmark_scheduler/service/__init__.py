"""The long-running scheduler: specs, calendar, HTTP and metrics around the one reconciler."""
