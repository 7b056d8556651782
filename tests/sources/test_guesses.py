"""Working on a guess gives what knowing the plan from the start would."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fourfold.errors import InputError
from fourfold.sources import guesses
from fourfold.sources.guesses import Guess


class Scaled(Guess):
    """Divides numbers by the largest. It cannot work on a 3 that is the largest, or decide on 0."""

    def blank(self):
        return frozenset()

    def look(self, seen, batch):
        return seen | {batch}

    def decide(self, seen):
        if seen == {0}:
            raise InputError("all zero")
        return max(seen, default=1)

    def work(self, plan, batches):
        found = [batch / plan for batch in batches]
        if plan == 3 and 1 in found:
            raise InputError("three")
        return found

    def merge(self, results):
        return [value for result in results for value in result]


def settled(partitions, guess=None):
    plans = []

    def read(plan, work, merge):
        plans.append(plan)
        results = [work(iter(partition)) for partition in partitions]
        return merge([merge(results[:1]), *results[1:]])

    return guesses.settled(guess or Scaled(), read)[1], plans


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.lists(st.integers(0, 4), max_size=4), min_size=1, max_size=4))
def test_any_split_gives_the_result_or_the_refusal_of_the_whole(partitions):
    values = [value for partition in partitions for value in partition]
    if (largest := max(values, default=1)) in (0, 3):
        with pytest.raises(InputError, match="three" if largest else "all zero"):
            settled(partitions)
    else:
        result, plans = settled(partitions)
        assert result == [value / largest for value in values]
        assert plans in ([None], [None, largest])


def test_a_guess_that_holds_takes_one_reading():
    assert settled([[4, 1], [], [4, 2]]) == ([1, 0.25, 1, 0.5], [None])


def test_a_plan_that_needs_more_columns_is_read_for():
    class Wider(Scaled):
        def needs_more(self, plan):
            return True

    assert settled([[2, 1]], Wider()) == ([1, 0.5], [None, 2])


def test_input_that_cannot_be_read_is_refused_before_anything_in_it():
    def broken():
        yield 3
        raise InputError("truncated")

    with pytest.raises(InputError, match="truncated"):
        settled([broken()])
