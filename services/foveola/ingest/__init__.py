"""Stage 1: a supported file to a `Scan`, or a refusal with its cause."""
