import pytest

import sqlslice
from tests.oracle import assert_matches
from tests.tables import Recipe


@pytest.mark.parametrize("seed", range(120))
def test_search_equals_brute_force(seed):
    recipe = Recipe.random(seed)
    frame, options = recipe.rows(int(recipe.rng.choice([12, 60, 300, 700]))), recipe.options()
    result = sqlslice.find(frame, error="error", id="id", borders=recipe.borders, **options)
    assert_matches(result, frame, recipe.borders, **options)
