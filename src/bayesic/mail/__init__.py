"""A spam filter on the one model: teaching, verdicts, the filter and the spamd server."""
