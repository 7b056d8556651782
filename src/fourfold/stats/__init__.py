"""Numbers only: estimators, intervals, comparisons, slices, costs and result records."""
