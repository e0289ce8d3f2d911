"""Everyday photos. scikit-image's astronaut is a public-domain NASA portrait."""

import json
import os

import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut

from sparseface.recognition.gallery import Gallery


@pytest.fixture(scope="module")
def gallery(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    Image.fromarray(astronaut()).save(folder / "a.jpg", quality=95)
    run("enroll", folder / "g", folder / "a.jpg", "--name", "../Zoë")
    return folder / "g"


@pytest.fixture
def identify(gallery, run, tmp_path):
    def ask(image, *flags, **options):
        image.save(tmp_path / "probe.JPG", quality=95, **options)
        return json.loads(run("identify", gallery, tmp_path / "probe.JPG", "--format", "json", *flags).stdout)

    return ask


def centre(result):
    x, y, width, height = result["box"]
    return np.array([x + width / 2, y + height / 2])


def test_a_large_sideways_photo_gives_a_box_in_upright_pixels(identify):
    exif = Image.Exif()
    exif[274] = 6
    (found,) = identify(Image.fromarray(np.rot90(astronaut()[:400])).resize((4000, 5120)), exif=exif)
    assert found["name"] == "../Zoë" and abs(centre(found) - [2250, 1180]).max() < 150


def test_several_faces_give_a_result_each_and_one_annotated_copy(identify, tmp_path):
    two = Image.fromarray(np.hstack([astronaut(), astronaut()]))
    for _ in range(2):
        found = identify(two, "--annotate", tmp_path / "out")
    assert sorted(int(centre(face)[0] // 512) for face in found if face["name"]) == [0, 1]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "probe-2.annotated.jpg",
        "probe.annotated.jpg",
    ]
    assert abs(np.asarray(Image.open(tmp_path / "out/probe.annotated.jpg"), int) - two).max() > 100


def test_enrolment_never_picks_a_face_silently(run, tmp_path):
    person = astronaut()[:300, 100:350]
    Image.fromarray(np.hstack([person, person[:, ::-1]])).save(tmp_path / "equal.png")
    assert (
        "none is clearly the subject"
        in run("enroll", tmp_path / "g", tmp_path / "equal.png", "--name", "x", status=2).stderr
    )
    crowd = Image.fromarray(astronaut())
    crowd.paste(Image.fromarray(person).resize((150, 180)), (360, 330))
    crowd.save(tmp_path / "crowd.png")
    assert "largest and most central" in run("enroll", tmp_path / "g", tmp_path / "crowd.png", "--name", "x").stderr


def test_a_face_that_no_detector_finds_is_named_by_box_or_as_the_whole_image(identify, run, tmp_path):
    x, y, width, height = identify(Image.fromarray(astronaut()))[0]["box"]
    covered = astronaut()
    covered[y + height // 4 : y + height // 2, x : x + width // 2 + 5] = covered[
        y + 5 * height // 6 : y + height, x : x + width
    ] = 0
    boxed = identify(Image.fromarray(covered), "--box", f"{x},{y},{width},{height}")[0]["name"]
    alone = identify(Image.fromarray(covered[y : y + height, x : x + width]))[0]["name"]
    assert identify(Image.fromarray(astronaut()[300:, :200]))[0]["status"] == "no_face"
    assert "--cropped" in run("enroll", tmp_path / "g", tmp_path / "probe.JPG", "--name", "x", status=2).stderr
    assert {boxed, alone} <= {"../Zoë", None}
    if None in (boxed, alone) and os.environ.get("SPARSEFACE_DEEP") == "0":
        pytest.xfail("without the networks, the covered face is not named")
    assert boxed == alone == "../Zoë"


def test_a_photo_is_not_taken_for_a_crop_because_the_gallery_holds_crops(
    gallery, rendered, write_people, run, tmp_path
):
    crops, photo = tmp_path / "g", gallery.with_name("a.jpg")
    run("enroll", crops, write_people(tmp_path / "people", rendered[:3]), "--cropped")
    assert " at " in run("identify", crops, photo).stdout
    run("enroll", crops, photo, "--name", "x", "--cropped")
    assert [photo.cropped for photo in Gallery(crops).photos()] == [True, True, True, False]
