"""A diner who serves, eats, covers, moves and removes a plate, in any order."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from platewatch.deploy.meal.record import State
from tests.support.player import Player, states_of
from tests.support.scenes import food_px, scene, served, with_arm, with_lid, with_napkin

THIRDS = 3  # each of the three heaps goes in so many bites
COVERS = {
    "hand": lambda canvas, x: with_arm(canvas, centre=(x + 174, 200)),
    "napkin": lambda canvas, x: with_napkin(canvas, centre=(x + 19, 192)),
    "napkin seen as plate": lambda canvas, x: with_napkin(canvas, "plate", centre=(x + 19, 192)),
    "lid": lambda canvas, x: with_lid(canvas, centre=(x, 192)),
}


class Diner(RuleBasedStateMachine):
    @initialize()
    def sit_down(self):
        self.player, self.bites, self.x, self.turn_deg = Player(), [THIRDS] * 3, 256, 0
        self.served_px = self.left_px
        self.player.show(scene(), 1)
        self.said = self.player.show(self.plate())

    def plate(self):
        return served(self.lefts, centre=(self.x, 192), turn_deg=self.turn_deg)

    @property
    def lefts(self):
        return tuple(count / THIRDS for count in self.bites)

    @property
    def left_px(self):
        """Counted in one pose, since turning a picture changes a few pixels."""
        return food_px(served(self.lefts))

    @precondition(lambda self: any(self.bites))
    @rule(choice=st.integers(0, 2), mouthfuls=st.integers(1, 4))
    def eat(self, choice, mouthfuls):
        for _ in range(min(mouthfuls, sum(self.bites))):
            heaps = [heap for heap, count in enumerate(self.bites) if count]
            self.bites[heaps[choice % len(heaps)]] -= 1
            self.said = self.player.show(self.plate())

    @precondition(lambda self: sum(self.bites) <= THIRDS)
    @rule()
    def serve(self):
        before_px, self.bites = self.left_px, [THIRDS] * 3
        self.served_px += self.left_px - before_px
        self.player.show(self.plate(), 0.6)  # `empty` may be said until the next look
        self.said = self.player.show(self.plate())

    @rule(cover=st.sampled_from(list(COVERS)), seconds=st.sampled_from([1, 6]))
    def cover(self, cover, seconds):
        self.said = self.player.show(COVERS[cover](self.plate(), self.x), seconds) + self.player.show(self.plate())

    @rule(x=st.integers(170, 340), turn_deg=st.integers(0, 359))
    def move(self, x, turn_deg):
        self.x, self.turn_deg = x, turn_deg
        self.said = self.player.show(self.plate())

    @precondition(lambda self: any(self.bites))
    @rule(seconds=st.sampled_from([0.6, 5]))
    def remove_and_bring_back(self, seconds):
        self.said = self.player.show(scene(), seconds) + self.player.show(self.plate())

    @invariant()
    def never_empty_with_food_present(self):
        assert not any(self.bites) or State.EMPTY not in states_of(self.said)

    @invariant()
    def truth_lies_within_the_bounds(self):
        meal = self.player.meal
        assert meal.remaining_low <= self.left_px / self.served_px <= meal.remaining_high


TestDiner = Diner.TestCase
TestDiner.settings = settings(max_examples=15, stateful_step_count=10)
