import io
import struct
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image, ImageOps

from sparseface.errors import UnreadableImageError
from sparseface.vision import files, images
from sparseface.vision.formats import MAX_PIXELS
from sparseface.vision.images import BACKDROP, grey, read_image


@pytest.fixture
def face(rendered):
    return grey(rendered.images[0])


def turned(face, path, **options):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(face)).save(path, exif=exif, **options)


def pgm(face, path, maxval):
    levels = np.rint(face * (maxval / 255)).astype(">u2" if maxval > 255 else "u1")
    path.write_bytes(b"P5 %d %d %d\n" % (*face.shape[::-1], maxval) + levels.tobytes())


def palette(face, path):
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(np.argsort(order).astype(np.uint8)[face])
    image.putpalette(order.repeat(3).tobytes())
    image.save(path, transparency=bytes([255] * 255 + [250]))


def heic(face, path):
    pytest.importorskip("pillow_heif").from_pillow(Image.fromarray(face).convert("RGB")).save(path, quality=98)


# Orientation 6, and an XResolution that is text in place of a fraction.
TEXT_RESOLUTION = b"Exif\0\0II*\0" + struct.pack("<IH HHII HHI4s I", 8, 2, 274, 3, 1, 6, 282, 2, 4, b"300", 0)
SAVED_AS = {
    "phone.JPG": lambda f, p: turned(f, p, quality=98),
    "turned.tif": turned,
    "16.png": lambda f, p: Image.fromarray(f.astype(np.uint16) * 257).save(p),
    "16.tif": lambda f, p: Image.fromarray(f.astype(np.uint16) * 257).save(p),
    "12-in-16.png": lambda f, p: Image.fromarray(f.astype(np.uint16) * 16).save(p),
    "unit.tif": lambda f, p: Image.fromarray(f / np.float32(255)).save(p),
    "float.tif": lambda f, p: Image.fromarray(f.astype(np.float32)).save(p),
    "63.pgm": lambda f, p: pgm(f, p, 63),
    "4095.pgm": lambda f, p: pgm(f, p, 4095),
    "65535.pgm": lambda f, p: pgm(f, p, 65535),
    "la.png": lambda f, p: Image.fromarray(f).convert("LA").save(p),
    "rgba.png": lambda f, p: Image.fromarray(f).convert("RGBA").save(p),
    "cmyk.jpg": lambda f, p: Image.fromarray(f).convert("CMYK").save(p, quality=98),
    "palette.png": palette,
    "webp.jpg": lambda f, p: Image.fromarray(f).save(p, "WEBP", lossless=True),
    "subject01.happy": lambda f, p: Image.fromarray(f).save(p, "GIF"),
    "phone.heic": heic,
    "heic.jpg": heic,
    "shared.dng": lambda f, p: Image.fromarray(f).save(p, "JPEG", quality=98),
    "old.tga": lambda f, p: Image.fromarray(f).save(p),
    "junk-exif.png": lambda f, p: Image.fromarray(f).save(p, exif=b"Exif\0\0not a TIFF header"),
    "junk-exif.webp": lambda f, p: Image.fromarray(f).save(p, exif=b"not a TIFF header", lossless=True),
    "junk-exif.jpg": lambda f, p: Image.fromarray(f).save(p, exif=b"Exif\0\0not a TIFF header", quality=98),
    "text-resolution.jpg": lambda f, p: Image.fromarray(np.rot90(f)).save(p, exif=TEXT_RESOLUTION, quality=98),
    "text-resolution.png": lambda f, p: Image.fromarray(np.rot90(f)).save(p, exif=TEXT_RESOLUTION),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_every_way_of_saving_gives_the_same_pixels(name, face, tmp_path):
    SAVED_AS[name](face, tmp_path / name)
    (found,) = files.find_files(tmp_path)
    assert abs(grey(read_image(found).pixels).astype(int) - face).mean() < 1.5


def test_paths_pillow_images_and_arrays_agree(face, tmp_path):
    Image.fromarray(face).save(tmp_path / "a.png")
    for source in (str(tmp_path / "a.png"), Image.fromarray(face), face / 255, face.astype(int), np.dstack([face] * 3)):
        np.testing.assert_array_equal(read_image(source).pixels, face)


def test_floats_on_any_scale_keep_their_levels(face):
    for values in face / 127.5 - 1, face / 127, (face - face.mean()) / face.std():
        assert np.corrcoef(read_image(values).pixels.ravel(), face.ravel())[0, 1] > 0.999


@pytest.mark.parametrize(
    "array", [np.zeros(5), np.zeros((0, 4)), np.zeros((4, 4, 9)), np.full((9, 9), np.nan), [1], None]
)
def test_what_is_no_image_is_refused(array):
    with pytest.raises(UnreadableImageError):
        read_image(array)


def test_a_truncated_file_is_not_filled_with_grey(face, tmp_path):
    whole = io.BytesIO()
    Image.fromarray(face).save(whole, "JPEG")
    (tmp_path / "cut.jpg").write_bytes(whole.getvalue()[:1500])
    with pytest.raises(UnreadableImageError, match="truncated"):
        read_image(tmp_path / "cut.jpg")


@pytest.mark.parametrize("name", ["a.HEIC", "a.jpg"])
def test_heic_without_the_extra_names_it(name, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / name).write_bytes(b"\0\0\0\x18ftypheic" + bytes(99))
    with pytest.raises(UnreadableImageError, match="heic extra"):
        read_image(next(files.find_files(tmp_path)))


@pytest.mark.parametrize(
    ("name", "tags"), [("a.NEF", {}), ("dng.tif", {50706: b"\1\4\0\0"}), ("nef.jpg", {254: 1, 330: 8}), ("a.raf", None)]
)
def test_a_raw_file_is_not_read_as_its_thumbnail(name, tags, tmp_path):
    (tmp_path / name).write_bytes(b"FUJIFILMCCD-RAW ")
    if tags is not None:
        Image.new("RGB", (160, 120)).save(tmp_path / name, "TIFF", tiffinfo=tags)
    with pytest.raises(UnreadableImageError, match="raw file needs converting"):
        read_image(next(files.find_files(tmp_path)))


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_every_orientation_as_a_path_and_as_a_pillow_image(orientation, suffix, tmp_path):
    path, exif = tmp_path / f"a.{suffix}", Image.Exif()
    exif[274] = orientation
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (30, 50, 3), np.uint8)).save(path, exif=exif)
    with Image.open(path) as image:
        np.testing.assert_array_equal(read_image(image).pixels, expected := ImageOps.exif_transpose(image))
    np.testing.assert_array_equal(read_image(path).pixels, expected)


def test_side_bounds_the_reduction_and_none_keeps_every_pixel(tmp_path):
    rng = np.random.default_rng(0)
    for height, width, side in rng.integers(1, [400, 400, 100], (40, 3)).tolist():
        Image.fromarray(rng.integers(0, 256, (height, width, 3), np.uint8)).save(tmp_path / "a.jpg")
        with Image.open(tmp_path / "a.jpg") as image:
            for source in tmp_path / "a.jpg", image:
                pixels, reduction, *_ = astuple(read_image(source, side))
                assert min(side, max(height, width)) <= max(pixels.shape[:2]) <= 2 * side
                assert reduction * max(pixels.shape[:2]) == pytest.approx(max(height, width))
                np.testing.assert_array_equal(read_image(source, None).pixels, image)


def test_one_coloured_pixel_keeps_an_image_in_colour():
    pixels = np.full((40, 40, 3), 99, np.uint8)
    assert read_image(pixels).pixels.ndim == 2
    pixels[21, 7, 2] = 100
    assert read_image(pixels).pixels.ndim == 3


@pytest.mark.parametrize("side", [None, 40])
def test_only_what_is_visible_counts(face, side, tmp_path):
    alpha = np.full_like(face, 255)
    alpha[31:121] = 0
    expected = read_image(np.where(alpha, face, BACKDROP), side).pixels
    both, keyed = np.dstack([face, alpha]), np.where(alpha, np.maximum(face, 1), 0)
    Image.fromarray(both).save(tmp_path / "la.png")
    Image.fromarray(both).convert("RGBA").save(tmp_path / "rgba.tif")
    Image.fromarray(keyed).save(tmp_path / "key.png", transparency=0)
    Image.fromarray(keyed).convert("RGB").save(tmp_path / "rgb-key.png", transparency=(0, 0, 0))
    Image.fromarray(keyed).convert("P").save(tmp_path / "key.gif", transparency=0)
    Image.fromarray(keyed.astype(np.uint16) * 257).save(tmp_path / "16-key.png", transparency=0)
    arrays = both, both[..., [0, 0, 0, 1]], both / 255, both.astype(np.uint16) * 257
    for source in *tmp_path.iterdir(), Image.fromarray(both), *arrays:
        assert abs(read_image(source, side).pixels.astype(int) - expected).max() <= 1
    assert (read_image(np.dstack([face, 0 * alpha]), side).pixels == BACKDROP).all()


def test_huge_images_are_decoded_one_at_a_time(face, tmp_path, monkeypatch):
    def decode(image):
        at_once.append(image)
        time.sleep(0.02)
        most.append(len(at_once))
        at_once.pop()
        return face

    at_once, most = [], []
    Image.fromarray(face).save(tmp_path / "a.png")
    monkeypatch.setattr(images, "_as_array", decode)
    monkeypatch.setattr(images, "HUGE_PIXELS", face.size - 1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(read_image, [tmp_path / "a.png"] * 4))
    assert most == [1] * 4


def test_lack_of_memory_is_given_as_the_reason(face, monkeypatch):
    monkeypatch.setattr(images, "_as_array", Mock(side_effect=MemoryError))
    with pytest.raises(UnreadableImageError, match="not enough memory"):
        read_image(Image.fromarray(face))


def test_200_megapixels_are_read_reduced_and_more_are_refused_from_the_header(tmp_path, monkeypatch):
    Image.new("L", (16320, 12240), 99).save(tmp_path / "phone.jpg")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 90_000_000)
    with pytest.raises(UnreadableImageError, match="MAX_IMAGE_PIXELS"):
        read_image(tmp_path / "phone.jpg")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", MAX_PIXELS)  # as the commands do
    pixels, reduction, *_ = astuple(read_image(tmp_path / "phone.jpg"))
    assert pixels.shape == (1530, 2040) and reduction == 8
    Image.new("L", (1, 1)).save(tmp_path / "huge.png")
    content = bytearray((tmp_path / "huge.png").read_bytes())
    content[16:24] = struct.pack(">II", 90_000, 90_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "huge.png").write_bytes(content)
    with pytest.raises(UnreadableImageError, match="limit of 250,000,000"):
        read_image(tmp_path / "huge.png")
