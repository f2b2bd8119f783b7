"""From a request to a stored score."""
