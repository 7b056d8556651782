"""The few primitives that touch every row, each in a compiled and a portable form."""
