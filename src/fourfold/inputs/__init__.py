"""From the arguments of a call to checked rows: roles, shapes, ids and slices."""
