"""Model inputs computed from what was known at a moment. No I/O."""
