"""evaluate, Evaluator and Report."""
