import pytest
import torch
from pytest import approx

from platewatch.training.active_search import (
    Grids,
    at_random,
    effective_success_rate,
    train_by_reinforce,
    train_classifier,
)
from tests.support.marks import long_training


def rows_of_targets(count, cue):
    """The targets fill one row of four. The features show them only as strongly as `cue`."""
    targets = (torch.randint(4, (count, 1, 1)) == torch.arange(4)[:, None]).expand(-1, 4, 4)
    return Grids(torch.randn(count, 2, 4, 4) + cue * targets[:, None], targets, torch.ones_like(targets))


def test_a_classifier_follows_the_features():
    torch.manual_seed(0)
    classifier, unseen = train_classifier(rows_of_targets(500, 3), 60), rows_of_targets(500, 3)
    assert effective_success_rate(classifier, unseen, 4) > 0.9
    assert effective_success_rate(at_random, unseen, 4) == approx(0.25, abs=0.03)


@pytest.mark.slow
@long_training
def test_only_vas_learns_from_what_it_has_found():
    torch.manual_seed(0)
    policies = [train_by_reinforce(rows_of_targets(2000, 0), [6], 150, adapts) for adapts in (True, False)]
    vas, one_shot = (effective_success_rate(policy, rows_of_targets(500, 0), 6) for policy in policies)
    assert vas > one_shot + 0.15
