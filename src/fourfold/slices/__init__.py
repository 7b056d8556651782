"""Where a model fails: the metrics of slices, their tests, and the search for weak ones."""
