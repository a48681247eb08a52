"""Gridded weather: outside formats, downloads and our store."""
