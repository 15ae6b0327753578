import numpy as np
import pytest

from outputs.results import box, named, segmentation

CLASSES = ("floor", "person", "tripod")
FLOOR, PERSON, TRIPOD = range(3)


def under_the_camera(holder, other, where):
    labels = np.where(box(470, 512, 0, 1024), holder, FLOOR)
    return np.where(where, other, labels)


@pytest.mark.parametrize(("holder", "other"), [(PERSON, TRIPOD), (TRIPOD, PERSON)])
def test_what_holds_the_camera_has_no_patches_of_the_other_kind(holder, other):
    result = segmentation(under_the_camera(holder, other, box(460, 500, -40, 60)), classes=CLASSES)
    assert other not in result.labels
    assert (result.labels[460:500, :60] == holder).all()
    assert len(named(result, CLASSES[holder])) == 1


@pytest.mark.parametrize(
    "person",
    [box(200, 480, 100, 160), box(420, 450, 100, 160), box(470, 512, 0, 450)],
    ids=["stands beside it", "does not touch it", "is nearly as large"],
)
def test_a_person_at_a_tripod_stays_a_person(person):
    labels = under_the_camera(TRIPOD, PERSON, person)
    assert np.array_equal(segmentation(labels, classes=CLASSES).labels, labels)
