"""Retinal layer thickness and its change over time, from macular OCT."""
