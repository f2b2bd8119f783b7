"""The scoring service: everything that a server needs, and nothing that only training does."""
