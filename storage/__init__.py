"""Readers of outside formats, downloads and our own stores."""
