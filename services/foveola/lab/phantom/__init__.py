"""Synthetic eyes whose surfaces are known exactly."""

from foveola.lab.phantom.anatomy import Anatomy
from foveola.lab.phantom.change import Change, swelling, thinning, wedge
from foveola.lab.phantom.disease import Disease
from foveola.lab.phantom.visit import Phantom, phantom_visit

__all__ = ["Anatomy", "Change", "Disease", "Phantom", "phantom_visit", "swelling", "thinning", "wedge"]
