"""A task whose unit is a group gets what its reduced rows would get as grades."""

from dataclasses import replace

import numpy as np
import pytest

from fourfold import InputError, evaluate
from fourfold.assembly.single import assemble
from fourfold.columns.coded import Coded
from fourfold.rows.batch import GROUP, Given, Role
from fourfold.rows.checked import Checked
from fourfold.rows.groups import Grouping, check_groups
from fourfold.rows.tallying import summarise
from fourfold.tallies.setup import Layout, ModelColumns, Options
from fourfold.tasks.grade import Grade
from fourfold.tasks.grouped import GroupedTask


class Best(GroupedTask, Grade):
    def reduce(self, rows, offsets, model, options):
        return {"grade": np.maximum.reduceat(rows.numbers(Role("pred", model.name)), offsets[:-1])}


@pytest.mark.parametrize("shuffled", [False, True])
def test_groups_equal_their_reduced_rows(shuffled):
    random = np.random.default_rng(0)
    group = np.arange(200).repeat(random.integers(1, 6, 200))
    group = random.permutation(group) if shuffled else group
    values, weight = (
        dict(zip("ab", random.random((2, len(group))), strict=True)),
        random.random(200),
    )
    columns = {Role("pred", name): column for name, column in values.items()}
    columns |= {GROUP: group * 7, Role("weight"): weight[group]}
    columns[Role("by", "part")] = Coded(group % 3, range(3))
    layout = Layout("", tuple(ModelColumns(n, n, None) for n in "ab"), by=("part",), weight="w")
    ours = assemble(summarise(Best(), Checked(columns, len(group), layout), Options("grade")))
    best = {n: [column[group == at].max() for at in range(200)] for n, column in values.items()}
    theirs = evaluate(grade=best, weight=weight, by={"part": np.arange(200) % 3}).results
    for one, other in zip(ours.metrics, theirs.metrics, strict=True):
        assert one[4:7] == pytest.approx(other[4:7], rel=1e-12)
    for name in ("differences", "slice_differences"):
        for one, other in zip(getattr(ours, name), getattr(theirs, name), strict=True):
            assert one[3:7] == pytest.approx(other[3:7], rel=1e-9)


def test_a_group_in_two_slices_is_a_unit_in_each():
    groups = Grouping.of(np.array([5, 3, 5, 5, 3, 5]), np.array([0, 0, 0, 1, 1, 1]))
    assert groups.order.tolist() == [1, 0, 2, 4, 3, 5]
    assert groups.offsets.tolist() == [0, 1, 3, 4, 6]


def test_a_weight_that_varies_within_a_group_is_refused():
    given = {GROUP: Given("query"), Role("weight"): Given("w")}
    rows = Checked({GROUP: np.array([1, 2, 1]), Role("weight"): np.array([1.0, 2, 1])}, 3, None)
    check_groups(rows, given)
    with pytest.raises(InputError, match="w differs between rows with the same query"):
        check_groups(replace(rows, columns={**rows.columns, GROUP: np.array([1, 1, 2])}), given)
