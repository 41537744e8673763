"""Pairing what is known with what is seen, from a table of costs."""

from itertools import combinations

import numpy as np

from platewatch.deploy.arrays import Array

UNMATCHED_COST = 1.2


def assign(costs: Array) -> tuple[float, list[tuple[int, int]]]:
    """The cheapest pair first, and then swaps of partners while they help. SciPy would be a large import for this."""
    free, pairs = costs.copy(), []
    while free.min() < UNMATCHED_COST:
        row, column = divmod(int(free.argmin()), free.shape[1])
        pairs.append((row, column))
        free[row] = free[:, column] = np.inf
    for _ in range(2):
        for one, other in combinations(range(len(pairs)), 2):
            swapped = (pairs[one][0], pairs[other][1]), (pairs[other][0], pairs[one][1])
            if costs[swapped[0]] + costs[swapped[1]] < costs[pairs[one]] + costs[pairs[other]]:
                pairs[one], pairs[other] = swapped
    return UNMATCHED_COST * (len(costs) - len(pairs)) + sum(costs[pair] for pair in pairs), pairs
