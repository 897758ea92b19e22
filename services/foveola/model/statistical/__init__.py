"""The statistical shape and texture model of Kajić et al. 2010, section 2.3."""

from foveola.model.statistical.method import scorer

__all__ = ["scorer"]
