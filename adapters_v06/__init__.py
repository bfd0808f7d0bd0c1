"""Relay 0.6."""
