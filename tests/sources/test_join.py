import pytest
from sources.support import batches, columns

from fourfold.errors import InputError
from fourfold.sources import open_source
from fourfold.sources.pairing import join_truth
from fourfold.sources.source import Wanted


@pytest.fixture
def join(write):
    def join(predictions, truth, on="id"):
        sources = open_source(write(predictions)), open_source(write(truth, "t.csv"))
        return join_truth(*sources, [on], "y")

    return join


def test_joins_in_any_order_when_both_files_use_one_name(join):
    source, truth = join("id,y\n02,0.25\n01,0.75\n", "ID,y,site\n01,ill,1\n02,well,2\n")
    assert source.columns == ["id", "y", truth, "site"]
    assert [path.name for path in source.paths] == ["p.csv", "t.csv"]
    wanted = Wanted((truth, "y"), keys=("site",))
    assert columns(source, wanted) == [["well", "ill"], [0.25, 0.75], [2, 1]]
    assert batches(source, wanted)[0].where(0) == "p.csv, line 2 (with t.csv, line 3)"


def test_types_both_files_together(join, small_parts):
    ids = range(3000)
    source, truth = join(
        "id,p\n" + "".join(f"{n},{n % 3}.0\n" for n in ids[:-1]) + "2999,unknown\n",
        "id,y\n" + "".join(f"{n},{n % 3}\n" for n in reversed(ids)),
    )
    expected = [str(n % 3) for n in ids]
    assert columns(source, Wanted((truth, "p"))) == [expected, [*expected[:-1], "unknown"]]


def test_typed_ids_match_written_ones(write):
    predictions = open_source({"id": [2.0, 1.0], "p": [1, 0]})
    truth = open_source(write("id,y\n1,0\n2,1\n"))
    source, _ = join_truth(predictions, truth, ["id"], "y")
    assert columns(source, Wanted(("y", "p"))) == [[1, 0], [1, 0]]


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["a"], r"2 of the 3 ids in t.csv are missing from p.csv: 'b', 'c' \(first: t.csv, line 3"),
        ("abcd", "1 of the 4 ids in p.csv is missing from t.csv: 'd'"),
        ("abcb", "1 of the 3 ids in p.csv is repeated: 'b'"),
        (["a", "", "c"], r"'id' is missing in 1 of the 3 rows of p.csv \(first: p.csv, line 3"),
        ([], "3 of the 3 ids in t.csv are missing from p.csv"),
    ],
)
def test_refuses_ids_that_do_not_pair_up(join, ids, message):
    with pytest.raises(InputError, match=message):
        join("id,p\n" + "".join(f"{id},1\n" for id in ids), "id,y\na,1\nb,0\nc,1\n")


def test_names_the_file_that_lacks_the_id(join):
    with pytest.raises(InputError, match=r"no column 'id' in t.csv. Its columns are 'key', 'y'"):
        join("id,p\n1,1\n", "key,y\n1,1\n")
