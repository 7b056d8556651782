"""Small, immutable, mergeable summaries of rows."""
