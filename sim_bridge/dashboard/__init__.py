"""A dashboard on a 16x2 character LCD."""
