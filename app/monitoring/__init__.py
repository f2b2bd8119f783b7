"""Looks after a model while it serves: drift, predicted against actual, comparison, and replay."""
