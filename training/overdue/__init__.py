"""Trains the overdue model, an AD-BiLSTM."""
