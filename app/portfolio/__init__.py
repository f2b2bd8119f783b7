"""Portfolio files in and out: reading, column mapping, checks and export."""
