import numpy as np
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

from visaged.capture.pixels import median_of


@given(arrays(np.uint8, array_shapes(max_dims=2, max_side=9)))
def test_the_median_is_numpys(values):
    assert median_of(values) == np.median(values)
