"""States, reasons and flags in the words of a dining room."""

from collections.abc import Mapping

from platewatch.deploy.outputs.amendments import Correction
from platewatch.deploy.records.courses import Course

FLAGS = {
    "start_unseen": "the start was not seen",
    "end_unseen": "the end was not seen",
    "sudden_drop": "much of the food went at once",
    "dish_swapped": "a dish left with food and came back clean",
    "second_helping": "more food was added",
    "depth_unknown": "soup or a full bowl, whose level cannot be seen",
    "dish_missing": "a dish was out of view",
    "plate_cut_off": "a dish was partly out of view",
    "resumed": "the plate left and came back",
    "interrupted": "the station stopped during the meal",
    "time_limit": "the plate was never cleared",
    "clock_unset": "the clock was not set",
    "journal_fault": "meals cannot be stored",
    "last_bite": "a last small piece is left",
    "camera_moved": "the camera has moved since it was calibrated",
    "camera_unchecked": "a move of the camera would go unnoticed",
    "not_ended": "the meal has not ended",
    "camera_fault": "the camera stopped working during the meal",
    "maybe_other_tray": "an untouched tray left, and the one that came may be someone else's",
    "different_meal": "the two photos are of different meals",
    "more_than_before": "there is more food after than before",
    "no_food": "no food was found in the first photo",
    "time_unknown": "its time is a guess",
    "went_on": "the meal went on after its percent was corrected",
    "ended_early": "it was ended by mistake, and the rest was not seen",
    "course_lost": "the record of one of its courses is damaged",
}
COURSE_UNSEEN = "{}, so a course may have gone unseen"
OTHER_DINER = "the meal at this table was not booked to this resident"
TOO_WIDE = "too much of the food was not seen well"
UNSEEN = {
    "covered": "something was over the plate",
    "no_plate": "no plate was in view",
    "plate_cut_off": "the plate was partly out of view",
    "dark": "it was too dark",
    "glare": "there was too much glare",
    "blurred": "the picture was blurred",
    "no_colour": "the picture was without colour",
    "no_depth": "the camera gave no depth",
    "camera_fault": "the camera was not working",
    "off": "the station was not running",
    "watching": "no meal was seen while the station watched",
    "unrecorded": "there is no record of the station at that time",
}
COVERS = {
    "hand": "a hand was over the plate",
    "object": "something was over the plate",
    "dish": "a lid or another dish was on the plate",
    "motion": "the plate was being moved",
}
STATES = {
    "waiting": "Waiting for a meal",
    "serving": "A meal is being served",
    "eating": "Meal in progress",
    "empty": "The plate is empty",
    "obscured": "Cannot see",
    "camera_fault": "The camera is not working",
}


def correction_in_words(correction: Correction, measured: Mapping[str, Course]) -> str:
    if correction.entered:
        return f"entered as {correction.eaten_percent}% eaten"
    was = next((name for each in correction.meal_ids if (name := each in measured and measured[each]["subject"])), None)
    named = f"booked to {correction.subject or 'nobody'}" + f", not {was}" * (was not in (None, correction.subject))
    changes = {
        named: correction.subject is not None,
        f"set to {correction.eaten_percent}% eaten": correction.eaten_percent is not None,
        "confirmed": correction.confirm,
        "voided" if correction.void else "restored": correction.void is not None,
        "End undone": correction.undo_end,
    }
    return ", ".join(words for words, holds in changes.items() if holds)
