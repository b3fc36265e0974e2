import numpy as np
import pytest

import rl_triad as rt
from rl_triad.settings import checks
from rl_triad.settings.notation import parse_value

NANOSECONDS = 1_800_000_000_123_456_789


@pytest.mark.parametrize("value", [NANOSECONDS, np.int64(NANOSECONDS), 2**63 - 1, 1e5, np.uint8(3)])
def test_a_whole_number_is_kept_exactly(value):
    assert checks.whole(0)(value) == int(value)


def test_whole_powers_in_text_are_exact():
    assert parse_value("3**39 + 1") == 4_052_555_153_018_976_268


def test_a_number_too_large_is_told_its_limit():
    with pytest.raises(ValueError, match="from 0 to 9,223,372,036,854,775,807"):
        checks.whole(0)(2**63)


def test_seeds_from_the_clock_stay_apart_and_are_stored(tmp_path):
    seeds = [NANOSECONDS, NANOSECONDS + 1]
    rt.run("Howard", "QLearning", steps=50, seeds=seeds, out=tmp_path)
    results = rt.load(tmp_path)
    assert results.seeds["QLearning"].tolist() == seeds
    assert not np.array_equal(*results.curves("reward")["QLearning"])
