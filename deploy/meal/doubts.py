"""What the area of food seen from above cannot tell."""

from platewatch.deploy.meal.dish import Dish
from platewatch.deploy.perception.masks import area, share_of
from platewatch.deploy.perception.outlines import Outline


def fills_its_dish(dish: Dish) -> bool:
    """Soup and the like: the level can fall a long way before the area does."""
    food, outline = dish.memory.food, dish.outline
    if not outline.is_plate:
        return False
    share = share_of(food, outline.mask)
    # A liquid takes the bowl's own shape, which a heap does not.
    return share > 0.62 or (share > 0.3 and area(food) > 0 and Outline(food, False).shape_likeness(outline) > 0.93)
