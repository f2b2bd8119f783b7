"""Alembic migrations, which every command applies by itself."""
