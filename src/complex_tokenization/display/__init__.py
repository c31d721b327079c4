"""Tokens and graphs for people."""
