"""Runs a synthetic agent on real releases and compares what arrived."""
