"""Intervals, baselines, comparisons, thresholds and findings."""
