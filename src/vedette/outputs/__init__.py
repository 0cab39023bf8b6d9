"""Incidents and risk in the forms that people and other tools read. One file a format."""
