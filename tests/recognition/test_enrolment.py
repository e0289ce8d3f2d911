"""What enrolment lets in, and what it keeps out."""

from copy import deepcopy

import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut, coffee

from sparseface import Recognizer
from sparseface.errors import GalleryError, SkippedImageWarning, SparsefaceError
from sparseface.experiments import artefacts, scenarios
from sparseface.matching.pipeline import default
from sparseface.parallel import Workers
from sparseface.recognition import folds
from sparseface.recognition.enrolment import Labelled, enrol
from sparseface.recognition.gallery import Gallery, StoredFaces
from sparseface.recognition.locating import Framing


def photo(orl, person, number):
    return orl.select(name=person, photo=number).images[0]


@pytest.fixture(scope="module")
def galleries():
    return {}


@pytest.fixture
def gallery(orl, deep, galleries):
    """Five photos each of six people. They are enrolled once with the networks, and once without."""
    if deep not in galleries:
        faces = orl[:60].select(photo=range(1, 6))
        galleries[deep] = Recognizer().enroll(faces.images, faces.names, cropped=True)
    return deepcopy(galleries[deep])


def test_someone_elses_photo_is_skipped_unless_forced(gallery, orl):
    with pytest.warns(SkippedImageWarning, match="looks like s2, and not like the other photos of s1.*--force"):
        gallery.enroll(photo(orl, "s2", 6), "s1")
    assert len(gallery.photos) == 30
    assert len(gallery.enroll(photo(orl, "s2", 6), "s1", force=True).photos) == 31


def test_a_misfiled_photo_is_found_in_a_first_enrolment_too(orl, deep):
    faces = orl[:60].select(photo=range(1, 6))
    with pytest.warns(SkippedImageWarning, match="image 30: it looks like s2"):
        model = Recognizer().enroll([*faces.images, photo(orl, "s2", 6)], [*faces.names, "s1"], cropped=True)
    assert len(model.photos) == 30


@pytest.mark.parametrize("name", ["s4", "newcomer"])
def test_a_photo_saved_again_cannot_be_another_person(gallery, orl, name):
    with pytest.warns(SkippedImageWarning) as said:
        gallery.enroll(artefacts.jpeg(photo(orl, "s3", 1), 70, None), name)
    assert "copy of a photo of s3" in str(said[0].message) and len(gallery.photos) == 30


def test_one_person_under_two_names_is_noticed_and_is_unknown_at_any_rate(gallery, orl, tmp_path):
    with pytest.warns(SkippedImageWarning, match='gallery rename GALLERY "twin" "s2"'):
        gallery.enroll([photo(orl, "s2", k) for k in (6, 7, 8)], "twin")
    gallery.save(tmp_path / "g")
    for far in 0.5, 0.01:
        for result in Recognizer.open(tmp_path / "g", far=far).identify([photo(orl, "s2", k) for k in (9, 10)]):
            assert result.status == "unknown" and result.reason.startswith("two people fit")
            assert "twin" in result.reason and "s2" in result.reason


def test_an_enrolled_look_alike_hides_no_plain_match(cmu, networks):
    pair = cmu.select(name=["at33", "bpm"], pose="straight", eyes="open")
    model = Recognizer().enroll(pair.images[::2], pair.names[::2])
    given = [result.name for result in model.identify(pair.images[1::2])]
    assert given.count(None) <= 1
    assert all(name in (None, own) for name, own in zip(given, pair.names[1::2], strict=True))


@pytest.mark.parametrize(("crops", "framing"), [(120, Framing.LIKELY_CROP), (20, Framing.PHOTO)])
def test_one_stray_photo_among_many_crops_does_not_change_how_images_are_read(crops, framing, monkeypatch):
    monkeypatch.setenv("SPARSEFACE_DEEP", "0")
    images = np.random.default_rng(0).integers(256, size=(crops + 1, 60, 50), dtype=np.uint8)
    model = Recognizer().enroll(images[1:], "crops", cropped=True, force=True)
    model.enroll(images[0], "stray", cropped=False, box=(10, 10, 30, 36), force=True)
    assert model.identifier().locator.framing is framing


def test_a_persons_own_covered_photos_are_accepted(gallery, orl):
    own = orl[:50].select(photo=7)  # the drawn scarf would hide the eyes of s6 too
    covered = [cover(image).image for cover in (scenarios.scarf, scenarios.sunglasses) for image in own.images]
    assert len(gallery.enroll(covered, [*own.names] * 2).photos) == 40


def test_a_persons_own_badly_lit_photos_are_accepted(yale, deep):
    faces = yale.select(name=yale.people[1:8:2])[::3]
    assert len(Recognizer().enroll(faces.images, faces.names, cropped=True).photos) == len(faces)


@pytest.mark.parametrize("cropped", [None, True, False])
def test_a_cup_replaces_nobody(gallery, cropped, tmp_path):
    gallery.save(tmp_path / "g")
    cup, before = Image.fromarray(coffee()[:, 150:450]).resize((1200, 1600)), (tmp_path / "g").read_bytes()
    with pytest.raises(GalleryError, match=r"nothing was replaced.*no face found"):
        enrol(Gallery(tmp_path / "g"), [Labelled(cup, "s1")], default(), Workers(), cropped=cropped, replacing=True)
    assert (tmp_path / "g").read_bytes() == before


@pytest.mark.parametrize("cropped", [None, True])
def test_a_scene_is_never_taken_for_a_face(cmu, cropped, deep):
    frontal = cmu.select(pose="straight", eyes="open")
    known, strangers = frontal.select(name=cmu.people[1:8:2]), frontal.select(name=cmu.people[9::2])
    model = Recognizer().enroll(known.images, known.names, cropped=cropped)
    assert not any(each.cropped for each in model.photos)
    rooms = [image.copy() for image in frontal.images[::4]]
    for room in rooms:
        room[15:110, 30:100] = 0
    assert not any(result.name for result in model.identify(rooms, cropped=cropped))
    named = [result for result in model.identify(strangers.images, cropped=cropped) if result.name]
    # Without the networks, one look-alike passes on his face.
    assert len(named) <= (0 if deep else 1) and all(result.box[2] < 70 for result in named)
    with pytest.raises(SparsefaceError, match="no face found"):
        Recognizer().enroll(rooms[:4], "a", cropped=cropped)


def test_several_people_come_from_one_group_photo(lfw, networks):
    names = lfw.people[:3]
    group = np.hstack([lfw.select(name=name, role="gallery").images[0] for name in names])
    model = Recognizer()
    for k, name in enumerate(names):
        model.enroll(group, name, box=(150 * k + 35, 30, 80, 95))
    with pytest.warns(SkippedImageWarning, match=f"same photo is enrolled as {names[0]}"):
        model.enroll(group, "other", box=(30, 25, 90, 100))
    assert [model.identify(lfw.select(name=name, role="probes").images[0])[0].name for name in names] == names


@pytest.mark.filterwarnings("ignore:.*took the one")  # the cascade also sees faces in the suit
def test_a_large_jpeg_is_one_photo_as_a_path_and_as_a_pillow_image(tmp_path):
    Image.fromarray(astronaut()).resize((3200, 3200)).save(tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as image:
        assert len(Recognizer().enroll([tmp_path / "a.jpg", image], "a").photos) == 1


def test_the_accuracy_to_expect_needs_enough_photos(rendered, tmp_path):
    def expectation(conditions):
        faces = rendered.select(condition=conditions)
        labelled = list(map(Labelled, faces.images, faces.names))
        return enrol(Gallery(tmp_path / str(conditions)), labelled, default(), Workers(), cropped=True).expectation

    assert expectation([1, 2]) is None
    assert expectation([1, 2, 3]) == (12, 12, 12)


def test_replacing_does_not_skip_the_check_for_someone_else(gallery, orl, tmp_path):
    gallery.save(tmp_path / "g")
    with pytest.raises(GalleryError, match=r"nothing was replaced.*looks like s2"):
        enrol(Gallery(tmp_path / "g"), [Labelled(photo(orl, "s2", 6), "s1")], default(), Workers(), replacing=True)
    assert len(Gallery(tmp_path / "g").photos()) == 30


def test_a_copy_is_noticed_wherever_it_stands_among_new_people(orl, deep):
    images = orl[:40].select(photo=1).images
    with pytest.warns(SkippedImageWarning) as said:
        Recognizer().enroll([*images, artefacts.jpeg(images[0], 80, None)], list("abcde"), cropped=True)
    assert any("copy of a photo of a" in str(each.message) for each in said)


@pytest.mark.parametrize("name", ["s5", "newcomer"])
def test_a_copy_is_noticed_among_many_photos_though_it_falls_in_the_originals_fold(name, orl, monkeypatch):
    monkeypatch.setenv("SPARSEFACE_DEEP", "0")
    faces = orl[:110].select(photo=range(1, 5))
    assert len(faces) > folds.ONE_BY_ONE and len(faces) % folds.FOLDS == 0
    copy = artefacts.jpeg(faces.images[0], 80, None)
    with pytest.warns(SkippedImageWarning) as said:
        model = Recognizer().enroll([*faces.images, copy], [*faces.names, name], cropped=True)
    assert any("image 44: it is a copy of a photo of s1" in str(each.message) for each in said)
    # Either of the two may be the misfiled one, but the copy must not make other photos of s1 suspect.
    assert {f"image {k}" for k in range(45)} - {each.source for each in model.photos} <= {"image 0", "image 44"}


def test_the_enrolled_photos_are_read_once_for_all_folds(rendered, tmp_path, monkeypatch):
    def counted(self, encoder, which):
        reads.append(encoder.key)
        return encodings(self, encoder, which)

    old, new = (rendered.select(name=rendered.people[k : k + 2], condition=[1, 2]) for k in (0, 2))
    Recognizer().enroll(old.images, old.names, cropped=True).save(tmp_path / "g")
    reads, encodings = [], StoredFaces.encodings
    monkeypatch.setattr(StoredFaces, "encodings", counted)
    assert len(Recognizer.open(tmp_path / "g").enroll(new.images, new.names).photos) == 8
    assert 0 < len(reads) == len(set(reads))


@pytest.mark.filterwarnings("ignore::sparseface.errors.SkippedImageWarning")
def test_no_room_is_stored_as_a_crop_whatever_the_pose(cmu, networks):
    faces = cmu.select(name=cmu.people[:10])[::3]
    photos = Recognizer().enroll(faces.images, faces.names, cropped=True).photos
    assert len(photos) > len(faces) / 2 and not any(each.cropped for each in photos)


def test_further_pages_are_not_dropped_silently(rendered, tmp_path):
    first, second = (Image.fromarray(image) for image in rendered.images[:2])
    first.save(tmp_path / "a.tif", save_all=True, append_images=[second])
    with pytest.warns(SkippedImageWarning, match="only the first"):
        Recognizer().enroll(tmp_path / "a.tif", "a", cropped=True)
