"""Relay 0.9."""
