"""Factories and random sampling."""
