"""Stages that make areas and their attributes."""
