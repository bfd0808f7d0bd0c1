"""Relay 0.7."""
