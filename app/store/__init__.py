"""The database and its cache."""
