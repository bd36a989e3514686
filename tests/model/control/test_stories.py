"""Change control holds, and a move between spellings loses no value, in seeded random stories."""

import pytest

from model.control.spellings import MOVES, Story
from model.control.story import play, seeds


@pytest.mark.slow
def test_undo_pauses_and_saved_plans_hold_in_stories_told_by_dice(capsys):
    for seed in seeds(600):
        capsys.readouterr()  # so that a failure shows only its own story
        play(seed)


@pytest.mark.slow
def test_a_move_loses_no_value_in_stories_told_by_dice(capsys):
    for seed in seeds(400):
        capsys.readouterr()  # so that a failure shows only its own story
        play(seed, Story, MOVES)
