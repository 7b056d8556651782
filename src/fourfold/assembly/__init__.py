"""From a state to the results of its report."""
