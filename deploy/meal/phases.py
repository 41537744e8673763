"""The phases of a station, and the one function that moves between them."""

from enum import Enum


class Phase(Enum):
    WAITING = "waiting"  # no meal, and no food in view
    SERVING = "serving"  # food is in view, and not yet steady
    EATING = "eating"  # a meal's dishes are on the table, seen or hidden
    AWAY = "away"  # they have left, and may come back
    LEFTOVERS = "leftovers"  # the meal was ended with its dishes still there, and they start no other


class Cue(Enum):
    NO_FOOD = "no food is in view"
    UNSTEADY_FOOD = "food is in view, and has not yet stood still"
    NEW_DISHES = "dishes with food have stood still"
    DISHES_THERE = "the meal's dishes are there"
    DISHES_GONE = "the meal's dishes have gone"
    GONE_FOR_GOOD = "the meal's dishes have stayed away"
    FRESH_FOOD = "fresh food is on the last meal's dishes"
    ENDED = "the meal was ended"
    ANNOUNCED = "a meal was announced"
    END_UNDONE = "the meal's end was undone"


def next_phase(phase: Phase, cue: Cue) -> Phase:
    match phase, cue:
        case _, Cue.NEW_DISHES | Cue.END_UNDONE:
            return Phase.EATING
        case Phase.WAITING | Phase.SERVING, Cue.UNSTEADY_FOOD:
            return Phase.SERVING
        case Phase.EATING | Phase.AWAY, Cue.DISHES_THERE:
            return Phase.EATING
        case Phase.EATING, Cue.DISHES_GONE:
            return Phase.AWAY
        case Phase.EATING | Phase.AWAY, Cue.ENDED:
            return Phase.LEFTOVERS
        case (_, Cue.NO_FOOD | Cue.GONE_FOR_GOOD) | (Phase.LEFTOVERS, Cue.FRESH_FOOD | Cue.ANNOUNCED):
            return Phase.WAITING
    return phase
