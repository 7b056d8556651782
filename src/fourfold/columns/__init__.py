"""Lists, arrays, series and tensors, turned into checked columns and label codes."""
