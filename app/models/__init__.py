"""The model bundle, both predictors, and the reasons behind their scores."""
