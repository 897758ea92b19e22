"""Training data and training for the shipped models."""
