import io
import struct
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from sparseface.errors import SparsefaceError, UnreadableImageError
from sparseface.vision import files
from sparseface.vision.images import grey, read_image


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
    image.save(path, transparency=bytes([255] * 255 + [9]))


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
    "phone.heic": lambda f, p: Image.fromarray(f).convert("RGB").save(p, quality=98),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_every_way_of_saving_gives_the_same_pixels(name, face, tmp_path):
    if name.endswith("heic"):
        pytest.importorskip("pillow_heif")
    SAVED_AS[name](face, tmp_path / name)
    (found,) = files.find_files(tmp_path)
    assert abs(grey(read_image(found).pixels).astype(int) - face).mean() < 1.5


def test_paths_pillow_images_and_arrays_agree(face, tmp_path):
    Image.fromarray(face).save(tmp_path / "a.png")
    for source in (str(tmp_path / "a.png"), Image.fromarray(face), face / 255, face.astype(int), np.dstack([face] * 4)):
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


def test_heic_without_the_extra_names_it(tmp_path, monkeypatch):
    monkeypatch.delitem(Image.OPEN, "HEIF", raising=False)
    monkeypatch.setattr(Image, "ID", [name for name in Image.ID if name != "HEIF"])
    (tmp_path / "a.HEIC").write_bytes(b"\0\0\0\x18ftypheic" + bytes(99))
    with pytest.raises(UnreadableImageError, match="heic extra"):
        read_image(tmp_path / "a.HEIC")


def test_200_megapixels_are_read_reduced_and_more_are_refused_from_the_header(tmp_path):
    Image.new("L", (16320, 12240), 99).save(tmp_path / "phone.jpg")
    pixels, reduction = read_image(tmp_path / "phone.jpg")
    assert pixels.shape == (1530, 2040) and reduction == 8
    Image.new("L", (1, 1)).save(tmp_path / "huge.png")
    content = bytearray((tmp_path / "huge.png").read_bytes())
    content[16:24] = struct.pack(">II", 90_000, 90_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "huge.png").write_bytes(content)
    with pytest.raises(UnreadableImageError, match="limit"):
        read_image(tmp_path / "huge.png")


def test_zip_limits(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x/a.png", bytes(5000))
    monkeypatch.setattr(files, "MAX_MEMBER_BYTES", 4000)
    with pytest.raises(UnreadableImageError, match="unpacks to more"):
        read_image(next(files.find_files(tmp_path / "a.zip")))
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 4000)
    with pytest.raises(SparsefaceError, match="unpacks to more"):
        files.find_files(tmp_path / "a.zip")


def test_folders_are_walked_in_natural_order_past_hidden_files_and_link_loops(tmp_path):
    for name in "10.png", "2.png", "._2.png", ".DS_Store":
        (tmp_path / name).touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [file.name for file in files.find_files(tmp_path)] == ["2.png", "10.png"]
