"""Where a deployment keeps its state: the `LATECAST_*` environment variables."""

from pathlib import Path

from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LATECAST_", env_ignore_empty=True, frozen=True)

    home: Path = Path(".latecast")
    database_url: str | None = None  # default: SQLite, in `home`
    redis_url: str | None = None
