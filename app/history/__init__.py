"""Rows, the lender's policy, and what was known of a borrower at a moment. No I/O."""
