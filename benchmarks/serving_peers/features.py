"""Feast with its SQLite online store. As a program, it loads the store from a NumPy file of features and ids."""

import os
import sys

import numpy as np
import pandas as pd
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, RepoConfig, ValueType
from feast.types import Bytes, String


def open_store() -> FeatureStore:
    folder = os.environ["FEATURE_STORE"]
    config = RepoConfig(
        project="benchmark",
        provider="local",
        registry={"path": f"{folder}/registry.db", "cache_ttl_seconds": 0},  # 0: never read again
        online_store={"type": "sqlite", "path": f"{folder}/online.db"},
        entity_key_serialization_version=3,
    )
    return FeatureStore(repo_path=folder, config=config)


def fetch(store: FeatureStore, ids: list[str]) -> list[bytes]:
    return store.get_online_features(["ready:block"], {"borrower_id": ids}).to_dict()["block"]


def fill(path: str) -> None:
    saved, store = np.load(path), open_store()
    borrower = Entity(name="borrower", join_keys=["borrower_id"], value_type=ValueType.STRING)
    schema = [Field(name="borrower_id", dtype=String), Field(name="block", dtype=Bytes)]
    source = FileSource(path="unused.parquet", timestamp_field="at")
    store.apply([borrower, FeatureView(name="ready", entities=[borrower], schema=schema, source=source)])
    rows = {"borrower_id": saved["ids"], "block": [row.tobytes() for row in saved["features"]]}
    store.write_to_online_store("ready", pd.DataFrame(rows | {"at": pd.Timestamp.now("UTC")}))


if __name__ == "__main__":
    fill(sys.argv[1])
