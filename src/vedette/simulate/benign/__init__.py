"""Harmless traffic that resembles attacks. Each function is one scenario."""
