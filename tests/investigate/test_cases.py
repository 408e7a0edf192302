"""bisect and locate on every real regression in data/cases."""

import pytest

import repro_kit as kit
from repro_kit.investigate.follow_ups import follow_ups
from tools.check_searches import changes, check


@pytest.mark.real_faults
@pytest.mark.parametrize("change", changes(), ids=str)
def test_bisect_names_the_change_and_locate_its_phase(change):
    is_right, text = check(change)
    assert is_right, text


@pytest.mark.full
@pytest.mark.parametrize("number", range(1, 11))
def test_what_a_mysterys_buttons_find_solves_it(number):
    puzzle = kit.mystery(number)
    result = kit.run(puzzle.script, mxnet=puzzle.bad, against={"mxnet": puzzle.good})
    change = kit.bisect(**follow_ups(result)["bisect"].arguments)
    place = kit.locate(**follow_ups(result)["locate"].arguments)
    for release in (change.first_bad, change.last_good):
        assert puzzle.is_solved_by(release, place.phase), f"{change}\n{place}"
