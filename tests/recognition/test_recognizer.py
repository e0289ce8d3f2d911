import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut

from sparseface import Recognizer
from sparseface.errors import SkippedImageWarning, SparsefaceError
from sparseface.experiments import scenarios


@pytest.fixture(scope="module")
def enrolled(rendered):
    return rendered.select(condition=range(1, 8), name=rendered.people[:3])


@pytest.fixture(scope="module")
def recognizer(enrolled):
    return Recognizer().enroll(enrolled.images, enrolled.names)


@pytest.fixture(scope="module")
def stored(recognizer, tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "faces.gallery"
    recognizer.save(path)
    return path


def test_covered_faces_are_named_and_the_stranger_is_not(stored, rendered, deep):
    recognizer = Recognizer.open(stored)
    probes = rendered.select(condition=[14, 21, 24])
    results = recognizer.identify(probes.images, top=2)
    assert [r.name for r in results] == [*probes.names[:9], None, None, None]
    assert [r.status for r in results] == ["match"] * 9 + ["unknown"] * 3
    for result in results:
        first, second = result.candidates
        assert result.score == first.score > second.score < result.threshold == 2
        assert result.box == (0, 0, 120, 165)


@pytest.mark.parametrize("project", [None, 50])
@pytest.mark.parametrize("method", ["l1", "bagging", "bolasso", "jobs", "structomp"])
def test_the_papers_methods_name_and_explain(method, project, recognizer, stored, rendered):
    model = Recognizer.open(stored, method, project=project)
    probes = rendered.select(condition=14, name=recognizer.people)
    if method == "structomp" and project:
        with pytest.raises(SparsefaceError, match="projection"):
            model.identify(probes.images)
        return
    assert [r.name for r in model.identify(probes.images)] == probes.people
    why = model.explain(probes.images[0])
    assert why.photos[0].name == "M-001" and np.corrcoef(why.reconstruction.ravel(), why.probe.ravel())[0, 1] > 0.85


def test_structomp_masks_a_scarf(stored, rendered):
    mask = Recognizer.open(stored, "structomp").explain(rendered.images[23]).mask
    assert mask[115:].mean() > 0.7 and mask[:85].mean() < 0.1


def test_explain_agrees_with_identify_and_takes_the_scarf_off(recognizer, rendered):
    clean = rendered.images[13]
    covered, truth = scenarios.scarf(clean)
    why = recognizer.explain(covered, top=3)
    assert why.as_dict() == recognizer.identify(covered)[0].as_dict()
    assert (why.mask & truth).sum() / (why.mask | truth).sum() > 0.7
    errors = [abs(image - clean.mean(axis=2))[truth].mean() for image in (why.reconstruction, covered)]
    assert errors[0] < errors[1] / 2
    assert why.coefficients.shape == (21,) and why.photos[0].name == "M-001"


def test_far_moves_the_threshold(stored, rendered):
    assert Recognizer.open(stored, far=1e-30).identify(rendered.images[13])[0].status == "unknown"
    assert Recognizer(far=0.001).threshold == 3


@pytest.mark.parametrize("people", [1, 2, 3])
def test_blank_noise_and_odd_shapes_are_nobody(people, enrolled, deep):
    few = enrolled.select(name=enrolled.people[:people], condition=1)
    rng, ramp = np.random.default_rng(0), np.linspace(0, 1, 90) * np.ones((99, 1))
    odd = [np.full((99, 90), level, np.uint8) for level in (0, 128, 255)] + [ramp, ramp.T, np.eye(50)]
    odd += [rng.random(shape) for shape in ((1, 1), (9, 900), (900, 9), (99, 90, 3))]
    model = Recognizer().enroll(few.images, few.names, cropped=True)
    for cropped in True, False:
        assert {result.status for result in model.identify(odd, cropped=cropped)} <= {"unknown", "no_face"}
    assert model.explain(ramp).status == "unknown"
    assert model.identify(few.images[0])[0].name == "M-001"


def test_duplicates_add_nothing_and_one_photo_cannot_be_two_people(rendered):
    image = rendered.images[0]
    model = Recognizer().enroll([image, Image.fromarray(image)], ["Zoe\u0308", "Zo\u00eb"], cropped=True)
    with pytest.warns(SkippedImageWarning, match="same photo is enrolled as Zoë"):
        model.enroll(image, "other")
    assert [photo.name for photo in model.photos] == ["Zoë"]


@pytest.mark.filterwarnings("ignore:.*took the one")  # the cascade also sees faces in the suit
def test_a_photo_is_not_taken_for_a_crop(deep):
    model = Recognizer().enroll(astronaut(), "astronaut")
    (result,) = (each for each in model.identify(astronaut()[20:400, 40:]) if each.name)
    assert not model.photos[0].cropped and result.name == "astronaut"
    assert abs(result.box[0] + result.box[2] / 2 - 185) < 15


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Recognizer("best"), "one of"),
        (lambda: Recognizer(far=1), "between 0 and 1"),
        (lambda: Recognizer("l1", far=0.1), "only robust"),
        (lambda: Recognizer(project=50), "papers' methods"),
        (lambda: Recognizer().identify(np.eye(9)), "nobody"),
        (lambda: Recognizer().enroll([np.eye(9)], ["a", "b"]), "one name for each"),
        (lambda: Recognizer().enroll([np.eye(9)], [" "]), "printable"),
        (lambda: Recognizer().enroll(np.zeros((50, 50)), "a"), "blank"),
    ],
)
def test_mistakes_are_named(action, message):
    with pytest.raises(SparsefaceError, match=message):
        action()


@pytest.mark.parametrize("box", [np.array([0, 0, 120, 165]), (0.4, 0.3, 119.8, 165.0)])
def test_a_box_may_be_any_four_numbers(box, recognizer, rendered):
    assert recognizer.explain(rendered.images[13], box=box).box == (0, 0, 120, 165)
