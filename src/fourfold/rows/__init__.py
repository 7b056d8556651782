"""One batch of rows: its columns by role, their checks, and its tallies."""
