"""Offline learning of both models, from the ledger to a bundle."""
