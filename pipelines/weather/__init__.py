"""Ingesting gridded weather."""
