"""Several learners as one block-diagonal problem (Zhang 2007, Definition 22 and Program 5.1)."""

SEPARATOR = "/"
