"""Vedette names attacks in network traffic from headers and timing alone."""

__version__ = "0.1.0"
