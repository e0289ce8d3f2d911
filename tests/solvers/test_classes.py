import numpy as np
import pytest

from sparseface.errors import SparsefaceError
from sparseface.solvers import class_residuals, class_shares, concentration_index


def test_each_class_gets_its_own_part_of_the_code():
    coef, labels = np.array([3.0, 0, -4, 1]), [0, 1, 2, 2]
    assert class_residuals(np.eye(4), coef, coef, labels) == pytest.approx(np.sqrt([17, 26, 9]))
    assert class_shares(coef, labels) == pytest.approx([3 / 8, 0, 5 / 8])
    assert concentration_index(coef, labels) == pytest.approx((3 * 5 / 8 - 1) / 2)


@pytest.mark.parametrize("labels", [["a", "b"], [0, 1, 1], [0, -1], [[0, 1]]])
def test_labels_that_number_no_classes_are_refused(labels):
    with pytest.raises(SparsefaceError, match="labels must number"):
        class_shares(np.ones(2), labels)
