import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfcast.output.encoding import NotPlainData, decode, encode

PLAIN = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary(),
    lambda part: st.lists(part) | st.tuples(part, part) | st.dictionaries(st.text(), part),
    max_leaves=10,
)


@given(PLAIN)
def test_plain_values_come_back_equal(value):
    assert decode(*encode(value)) == value


@pytest.mark.parametrize(
    "name", ["os:system", "shelfcast.output.store:FileLock", "shelfcast.output.store:retrying"]
)
def test_only_our_own_data_classes_are_built(name):
    with pytest.raises(NotPlainData, match=name):
        decode(json.dumps([name, {}]), encode(None)[1])


def test_nothing_is_pickled_either_way():
    with pytest.raises(NotPlainData):
        encode(np.array([print], object))
    np.savez(pickled := io.BytesIO(), np.array([print], object))
    with pytest.raises(ValueError, match="allow_pickle"):
        decode('["array", 0]', pickled.getvalue())
