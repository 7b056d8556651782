"""Arithmetic on tallies, and one declaration per metric."""
