import tracemalloc

import cv2
import numpy as np
import pytest
from PIL import Image

from sparseface import Album, Recognizer
from sparseface.reporting.annotation import annotate
from sparseface.vision.files import File, find_files
from sparseface.vision.formats import packed_images
from sparseface.vision.video import read_frames

RATE = 10


@pytest.fixture
def cast(london):
    return [[image[::4, ::4][:168, :168] for image in london.select(name=name).images] for name in london.people[:3]]


@pytest.fixture
def model(cast, networks):
    return Recognizer().enroll([photos[0] for photos in cast[:2]], ["Ada", "Bo"], cropped=False)


def shot(left, right, seconds):
    for k in range(round(seconds * RATE)):
        frame = np.full((192, 400, 3), 200, np.uint8)
        for x, face in (k % 20, left), (210, right):
            frame[10:178, x : x + 168] = 200 if face is None else face
        yield frame


def film(path, *shots, codec="mp4v"):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), RATE, (400, 192))
    for frame in (frame for each in shots for frame in each):
        writer.write(frame[..., ::-1].copy())
    writer.release()
    return path


def test_one_result_a_track_and_a_cut_to_someone_else_starts_another(model, cast, tmp_path):
    (_, ada), (_, bo), (_, stranger) = cast
    results = model.identify(film(tmp_path / "a.mp4", shot(ada, bo, 1), shot(stranger, bo, 1)))
    assert {r.name: (r.start, r.end) for r in results} == {"Ada": (0, 0.8), "Bo": (0, 1.8), None: (1, 1.8)}
    assert len(results) == 3 and all(r.start <= r.as_dict()["frame"] / RATE <= r.as_dict()["end"] for r in results)


def test_an_animation_is_a_video(cast, deep, tmp_path):
    model = Recognizer().enroll([photos[0] for photos in cast[:2]], ["Ada", "Bo"], cropped=False)
    first, *others = map(Image.fromarray, shot(cast[0][0], None, 0.4))
    first.save(tmp_path / "a.gif", save_all=True, append_images=others, duration=100)
    results = model.identify(tmp_path / "a.gif")
    assert [(r.candidates[0].name, r.start, r.end) for r in results] == [("Ada", 0, 0.3)]
    annotate(File(tmp_path / "a.gif"), results, tmp_path)
    assert len(list(read_frames(tmp_path / "a.annotated.mp4"))) == 9


def test_a_cut_off_video_gives_what_it_has_with_a_note(model, cast, tmp_path):
    path = film(tmp_path / "a.avi", shot(cast[0][1], None, 2), codec="MJPG")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    track, rest = model.identify(path)
    assert track.name == "Ada" and track.end < 1.1 and rest.status == "unreadable" and "of 2.0 seconds" in rest.reason
    report = Album(tmp_path / "g").scan(path)
    assert report.faces == 1 and "cut off" in report.notes[0]


def test_videos_without_a_face_or_a_frame(rendered, tmp_path):
    model = Recognizer().enroll(rendered.images[0], "x", cropped=True)
    film(tmp_path / "blank.mp4", shot(None, None, 0.3))
    for name in "junk.mp4", "code.ts":
        (tmp_path / name).write_text("let x = 1")
    assert [result.status for result in model.identify(find_files(tmp_path))] == ["no_face", "unreadable"]
    assert [bool(file.content) for file in packed_images(find_files(tmp_path))] == [True, False]


def test_the_labelled_video_has_every_frame_and_a_box_while_the_face_is_there(model, cast, tmp_path):
    path = film(tmp_path / "a.mp4", shot(cast[0][1], None, 0.6), shot(None, None, 0.6))
    annotate(File(path), model.identify(path), tmp_path / "out")
    frames = [picture.pixels.astype(int) for picture in read_frames(tmp_path / "out/a.annotated.mp4")]
    green = [bool((frame[..., 1] - frame[..., 0] > 80).any()) for frame in frames]
    assert len(frames) == 12 and all(green[:6]) and not any(green[8:])


def test_scan_keeps_one_face_a_track(cast, networks, tmp_path):
    film(tmp_path / "a.mp4", shot(cast[0][1], cast[1][1], 1))
    Image.fromarray(cast[0][0]).save(tmp_path / "b.png")
    album = Album(tmp_path / ".g")
    assert album.scan(tmp_path).faces == 3
    track, photo = album.faces(group=1)
    assert (track.start, track.end, photo.start) == (0, 0.8, None)
    assert album.picture(track.photo, track.frame).page == track.frame


def test_memory_does_not_grow_with_the_length(cast, networks, tmp_path):
    # With two threads, the peak would depend on whether their frames happen to overlap.
    model, peaks = Recognizer(jobs=1).enroll(cast[0][0], "Ada", cropped=False), []
    for seconds in 1.4, 1.4, 6:  # the first loads the networks
        path = film(tmp_path / "a.mp4", shot(cast[0][1], None, seconds))
        tracemalloc.start()
        model.identify(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]
