"""The pipeline, and what drives it: a file, or an interface and a clock."""
