"""The default method: unlike members, weighed out of fold."""
