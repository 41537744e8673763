"""Every threshold of the meal logic. A cell is one pixel of an observation; a level is one step of an 8-bit colour."""

import math
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class MealSettings:
    # What users may set.
    min_bite: float = 0.002  # of a dish's area: about 1 cm² of a dinner plate
    plate_gone_s: float = 30.0  # longer than a bowl is lifted to drink from
    max_meal_s: float = 2 * 3600.0  # a plate that is never cleared must still give a record

    # How the looks come. Requests and `compare` change these.
    is_continuous: bool = True  # otherwise the camera may be anywhere, and nothing is known between two looks
    is_bite_by_bite: bool = True  # otherwise any amount may go between two looks, and more than before is a mistake
    fall_s: float = 0.5  # food has gone once it has been missing so long; a passing fork is quicker
    rise_s: float = 1.0  # a bite on its way across the plate is quicker
    correction_s: float = 4.0  # the model has to insist so long against a picture that has not changed
    empty_s: float = 0.5  # from the last food going to `empty`, for one more look
    steady_s: float = 1.4  # dishes stand so long before they are a meal, or part of one

    # Starting and ending.
    steady_within: float = 0.05  # of the food's area, which is the model's own flicker
    clear_start_wait_s: float = 4.0  # then a meal starts from a partial view, with wider bounds
    min_serving: float = 0.015  # of a dish's area; less is a stain
    min_dish: float = 0.025  # of the meal; a dish with less, such as dregs in a cup, may come and go
    min_overlooked: float = 0.1  # of the meal: a small roll. Less that was not seen at the start is no food
    neighbour_outside: float = 0.35  # of a dish; with more beyond the frame it is someone else's
    seen_bare_s: float = 0.3  # a table seen without food so long shows that the meal began here
    announced_for_s: float = 3600.0  # longer, and a name might land on the next meal of the day
    lapsed_for_s: float = 12 * 3600.0  # until the next shift has seen it
    sitting_gap_s: float = 30 * 60.0  # between courses, and for a plate that is reheated
    restart_gap_s: float = 60.0  # in a longer stop, one tray may have been changed for another
    restart_wait_s: float = 10.0  # for the plate of a meal that was in progress when the station stopped
    end_unseen_s: float = 15.0  # about one bite

    # Finding a dish again.
    edge_strength: float = 0.03  # log of brightness for each cell; sensor noise gives a third of it
    edge_mismatch: float = 0.5  # of an edge's strength; half a cell of misalignment gives less
    rim_exact: float = 0.85  # of the rim's edges; with fewer in place it may have shifted by part of a cell
    rim_in_place: float = 0.6  # of the rim's edges, which leaves room for cutlery and glints
    rim_partly_in_place: float = 0.3  # the rest is under something
    rim_with_food: float = 0.45  # enough when the food is in place too; with less, the food has moved without its dish
    food_aligned: float = 0.6  # correlation of edges; two helpings of one food give about 0.2
    moved_cells: float = 1.0  # less is the error of the alignment itself
    moved_scene: float = 0.3  # of a plain table; a tray's own shadow changes less
    standing: float = 0.75  # IoU of a still shape with itself a moment earlier
    bare_below: float = 0.1  # of the food that a dish last held; the model finds so much on a clean one
    away_s: float = 1.0  # a dish missing for longer may have been exchanged
    forget_bare_dish_s: float = 10.0  # an unused dish that has gone is no longer looked for
    same_shape: float = 0.8  # IoU of two outlines of one dish, from any angle
    same_surface_levels: float = 55.0  # between two views of one bare dish, in any ordinary light
    same_colours: float = 0.6  # of some food's cells, in colours that were served
    white_food: float = 0.25  # of what a dish was served; with less of it white, a white newcomer is paper
    same_layout: float = 0.72  # IoU of food that lies as it did
    same_amount: float = 0.12  # of what a dish was served: the error of measuring it twice
    stirred_amount: float = 0.3  # of a dish's leftovers: how far stirring changes their area
    same_distance: float = 0.2  # of the log of areas; from farther or nearer, the model's densities shift
    touched_from: float = 0.03  # of a dish's food; if less differs between two single looks, none was eaten
    max_zoom: float = 4.5  # of areas: the camera at half or twice the distance

    # Whether the picture bears the model out. Shade and tint are logarithms of ratios of colours.
    depth_noise: float = 0.02  # of a dish's volume of food, between two frames of a still scene
    change_levels: float = 14.0  # between two pictures of one still scene, once the light is allowed for
    noise_levels: float = 0.3  # the fine detail that sensor noise leaves in a cell
    even_shade: float = 0.12  # between neighbours and between colours; more is an object, not a shadow
    deepest_shadow: float = 0.7  # a diner's shadow takes half of the light at most
    surface_shade: float = 0.35  # over one bare dish, from its lit side to its far side
    surface_tint: float = 0.1  # likewise; plain rice is a little more
    same_tint: float = 0.65  # of the served food's; a film of its sauce has less
    sauce_cosine: float = 0.85  # between the tints of a food and of its sauce
    smear_contrast: float = 0.6  # of the served food's, against the dish; anything fainter may be a smear
    changed_piece: float = 0.4  # of a piece; pale food shows its going in patches only
    unchanged_place: float = 0.2  # of a thing's cells; so many differ through light and focus alone
    mostly: float = 0.6  # of any piece, where one or the other must be said of it as a whole
    still_s: float = 1.0  # only a picture that has stood so long is remembered, so no cover can creep into it

    # What hides a dish.
    hand_share: float = 0.03  # of a dish; less is a fingertip at the rim
    cover_share: float = 0.3  # of a dish; anything so large obscures it, wherever the food is
    min_cover: float = 0.025  # of a dish; a smaller change of its bare surface is a crumb or a glint
    unknown_cover: float = 0.1  # of a dish that has no map to compare with; the model errs by less
    hidden_food: float = 0.02  # of the meal; with less under an object the view counts as clear
    cover_memory_s: float = 3.0  # the model sees some covers in a few frames only
    cut_off_outside: float = 0.25  # of a dish; with less beyond the frame, only its rim is
    covered_ring: float = 0.3  # of the table round a roll; with more of it replaced, something lies over both
    hand_on_place: float = 0.15  # of a dish that cannot be found: then the hand is why
    cover_evidence: float = 0.2  # of a changed patch that the model calls no tableware; it errs over the rest
    on_bare: float = 0.12  # of a changed patch that hides bare dish; a bite's own shadow is less
    lid_on_rim: float = 0.3  # of a plate's bare rim; a helping covers less
    within_dish: float = 0.9  # of anything that lies on a dish, whose outline is a cell or two off
    solid_cover: float = 0.75  # of a patch's hull; scattered crumbs fill less
    all_food: float = 0.85  # of a helping, to the model, even with a fork in it
    min_paper: float = 0.06  # of a dish: twice a bite
    burnt_level: float = 252.0  # in every colour; compression takes a little off 255
    cover_moved: float = 0.1  # of a cover's cells; noise moves fewer
    mark_strength: float = 0.045  # like `edge_strength`, for a glint or a speck
    min_marks: float = 0.01  # of a dish; a plainer one cannot be told from its twin
    marks_lost: float = 0.35  # of those; eating loses under a fifth, and a saucer over half

    # The books. Shares are of the food served.
    eating_from: float = 0.04  # a smaller fall is food settling while it is served
    helping_from: float = 0.2  # less growth is food being spread out
    step_s: float = 1.5  # changes so close together are one step
    sudden_drop_from: float = 0.25  # in one step: more than any bite
    last_bite: float = 0.06  # so little may go unseen in one mouthful
    eating_rate_per_s: float = 0.015  # a quick eater; it bounds what can go while food is hidden
    reach_s: float = 2.0  # a hand hides food so long just in passing
    clearing_s: float = 10.0  # a roll that goes this soon before its tray was cleared with it
    max_density_ratio: float = 2.5  # between the food that came or went and the food that was there
    min_group: float = 0.02  # a smaller group is the model's speckle, and counts only towards the total

    # Names.
    unnamed_food: float = 0.1  # of what a dish was served; less is the fringe of its named food
    naming_every_s: float = 5.0  # the recogniser takes about one; this keeps it from running all through a stir

    # The bounds, in shares of the food served.
    margin: float = 0.02  # the error of a full or an empty plate
    margin_halfway: float = 0.03  # the further error when half is left
    margin_of_volume: float = 0.08  # of what is left: the same food, rearranged or seen from elsewhere
    ok_width: float = 0.25  # one band of a care home's food chart

    def for_single_looks(self) -> "MealSettings":
        """Each look is believed by itself, and no dish has ever been away for long."""
        at_once = replace(self, fall_s=0.0, rise_s=0.0, empty_s=0.0, steady_s=0.0)
        return replace(at_once, is_continuous=False, away_s=math.inf, forget_bare_dish_s=math.inf)
