"""States, reasons and flags in the words of a dining room."""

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
}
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
