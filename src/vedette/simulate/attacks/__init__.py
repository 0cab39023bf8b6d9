"""Attacks, one module for each group of families. Each function is one scenario."""
