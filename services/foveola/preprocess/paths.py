"""Settle a thresholded boundary on the best continuous edge.

A threshold looks at one A-scan. Under a shadow or in edema it finds the wrong band, for a stretch too
long to pass as an outlier. A path across the B-scan weighs that stretch against the jumps to reach it.
"""

import numpy as np
from scipy import ndimage

from foveola.domain.arrays import Floats, Ints, Map, Mask
from foveola.domain.jit import jit

# Scores are in shares of the A-scan's peak.
ILM_STEP, RPE_STEP = 0.04, 0.1  # the cost of leaving the retina's course by one row
GUESS_BONUS = 0.1  # for the thresholded row and its neighbours
RULED_OUT = -1.0
EDGE_PX = 2  # an edge's contrast is between this many rows on either side
ILM_CLEAR_PX = 5  # tissue stays bright for this long, and a detached hyaloid does not
ILM_BEYOND = 1.0  # weight of tissue above the ILM
RPE_BEYOND = 1.0  # weight of anything bright below the RPE
RPE_BAND = 0.7  # weight of the band's own brightness
RPE_THIN = 1.0  # against an edge right under the ILM; it fades to nothing at a usual retina's thickness
TISSUE_LEVEL = 0.25
COURSE_SD_COLUMNS = 5.0


def find_centre(signal: Floats) -> Map:
    """(B-scan, column): the row around which each A-scan's bright tissue lies."""
    mass = signal - TISSUE_LEVEL * signal.max(axis=1, keepdims=True)
    mass *= np.maximum(mass, 0)
    return np.asarray(np.arange(signal.shape[1], dtype=np.float32) @ mass / (mass.sum(axis=1) + 1))


def find_course(signal: Floats, found: Mask) -> Ints:
    """(B-scan, column): how many rows deeper the retina as a whole lies than in the column before.

    Paths pay only for leaving this course. Otherwise they would cut the corners of a steep retina.
    """
    slope = np.diff(find_centre(signal)) * found[:, 1:] * found[:, :-1]
    smooth = ndimage.gaussian_filter1d(np.pad(slope, ((0, 0), (1, 0))), COURSE_SD_COLUMNS)
    return np.asarray(np.diff(np.rint(smooth.cumsum(axis=1)), prepend=0), np.intp)


@jit
def settle_ilm(ascans: Floats, course: Ints, guess: Ints, deepest: Ints) -> Ints:
    """For (column, depth): the row above a rising edge that has no tissue over it."""
    columns, depth = ascans.shape
    score = np.full((columns, depth), RULED_OUT, np.float32)
    for a in range(columns):
        ascan, beyond = ascans[a], np.float32(0)
        for row in range(min(deepest[a] + 1, depth - EDGE_PX)):
            if row >= ILM_CLEAR_PX:
                least = ascan[row - 1]
                for k in range(2, ILM_CLEAR_PX + 1):
                    least = min(least, ascan[row - k])
                beyond = max(beyond, least)
            rise = ascan[row + EDGE_PX] - ascan[max(row + 1 - EDGE_PX, 0)]
            score[a, row] = max(rise - ILM_BEYOND * beyond, RULED_OUT)
    return _best_path(score, course, guess, ILM_STEP)


@jit
def settle_rpe(ascans: Floats, course: Ints, guess: Ints, top: Ints, usual_px: float) -> Ints:
    """For (column, depth): the row above the falling edge of a bright band that has nothing bright below.

    `top` is the first row of any tissue, and `usual_px` how thick a retina usually is at the least.
    """
    columns, depth = ascans.shape
    score = np.full((columns, depth), RULED_OUT, np.float32)
    for a in range(columns):
        ascan, beyond = ascans[a], np.float32(0)
        for row in range(depth - 1, top[a] + EDGE_PX, -1):
            band, below = ascan[row + 1 - EDGE_PX], ascan[min(row + EDGE_PX, depth - 1)]
            beyond = max(beyond, below)
            thin = max(1 - (row - top[a]) / usual_px, 0)
            score[a, row] = band - below + RPE_BAND * band - RPE_BEYOND * beyond - RPE_THIN * thin
    return _best_path(score, course, guess, RPE_STEP)


@jit
def _best_path(score: Floats, course: Ints, guess: Ints, step_cost: float) -> Ints:
    """The row in each column with the greatest total score, less its steps. Overwrites `score`."""
    columns, depth = score.shape
    reach, step = np.zeros(depth, np.float32), np.float32(step_cost)
    for a in range(columns):
        score[a, max(guess[a] - 1, 0) : guess[a] + 2] += GUESS_BONUS
        for row in range(depth):
            before = min(max(row - course[a], 0), depth - 1)
            score[a, row] += reach[before] - step * abs(row - course[a] - before)
        for row in range(depth):
            reach[row] = score[a, row]
        for row in range(1, depth):
            reach[row] = max(reach[row], reach[row - 1] - step)
        for row in range(depth - 2, -1, -1):
            reach[row] = max(reach[row], reach[row + 1] - step)
    path = np.empty(columns, np.intp)
    path[-1] = np.argmax(score[-1])
    for a in range(columns - 2, -1, -1):
        best = -np.inf
        for row in range(depth):
            total = score[a, row] - step * abs(row + course[a + 1] - path[a + 1])
            if total > best:
                best, path[a] = total, row
    return path
