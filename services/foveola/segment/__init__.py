"""Stage 4: boundary probabilities to surfaces, for one visit alone or for all visits of an eye."""
