from hypothesis import given
from hypothesis import strategies as st

from stego.lab.data.settings import Shape
from stego.lab.data.shards import ShardSchedule

SMALL = st.integers(1, 4)


@given(st.dictionaries(st.integers(1, 12), SMALL, max_size=3), SMALL, SMALL, SMALL)
def test_every_place_is_dealt_once_and_in_order(changes, first_size, accumulate, ranks):
    shapes = [Shape(step, 32, size) for step, size in sorted({0: first_size, **changes}.items())]
    dealt, size = [], first_size
    for step in range(15):
        size = changes.get(step, size)
        for rank in range(ranks):
            places = ShardSchedule(shapes, accumulate, rank, ranks).places(step)
            assert len(places) == size * accumulate
            dealt += places
    assert dealt == list(range(len(dealt)))
