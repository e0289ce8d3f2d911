import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

from sparseface.errors import UnreadableImageError
from sparseface.vision.images import read_image, read_original, read_pages


def flat(level, size=(32, 24)):
    return Image.new("L", size, level)


def summary(pictures):
    return [(round(picture.pixels.mean() / 10) * 10, picture.page, picture.seconds) for picture in pictures]


def write_tiff(path, *frames):
    with TiffImagePlugin.AppendingTiffWriter(path, new=True) as tiff:
        for image, tags in frames:
            image.save(tiff, "TIFF", tiffinfo=tags)
            tiff.newFrame()
    return path


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_every_frame_of_an_animation_has_its_start(suffix, tmp_path):
    path = tmp_path / f"a.{suffix}"
    flat(10).save(path, save_all=True, append_images=[flat(100), flat(200)], duration=[100, 250, 40], lossless=True)
    expected = [(10, 0, 0), (100, 1, 0.1), (200, 2, 0.35)]
    assert summary(read_pages(path)) == expected
    with Image.open(path) as image:
        image.seek(1)
        assert summary(read_pages(image)) == expected
        assert summary([read_image(image)]) == [(100, None, None)]


def test_a_tiff_gives_its_pages_upright_and_not_its_thumbnails_or_masks(tmp_path):
    thumbnail, mask = (flat(50, (8, 6)), {254: 1}), (flat(255).convert("1"), {254: 4})
    turned = flat(200, (60, 40)).convert("RGB"), {254: 2, 274: 6}
    path = write_tiff(tmp_path / "a.tif", thumbnail, (flat(10), {}), mask, turned, thumbnail, (flat(90), {}))
    assert summary(read_pages(path)) == [(10, 0, None), (200, 1, None), (90, 2, None)]
    assert [picture.pixels.shape for picture in read_pages(path, 30)] == [(24, 32), (30, 20), (24, 32)]
    path = write_tiff(tmp_path / "b.tif", thumbnail, (flat(10), {}))
    assert summary([read_image(path), *read_pages(path)]) == [(10, None, None)] * 2


def test_a_single_image_has_no_page(tmp_path):
    for name in "a.jpg", "a.gif", "a.tif", "a.webp":
        flat(10).save(tmp_path / name)
    flat(10).save(tmp_path / "preview.jpg", "MPO", save_all=True, append_images=[flat(200)])
    for source in *tmp_path.iterdir(), flat(10), np.asarray(flat(10)):
        assert summary(read_pages(source)) == [(10, None, None)]


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp"])
@pytest.mark.parametrize("more", [0, 1])
def test_the_original_is_the_first_page_and_tells_of_others(suffix, more, tmp_path):
    flat(10).save(path := tmp_path / f"a.{suffix}", save_all=True, append_images=[flat(200)] * more)
    pixels, has_more_pages = read_original(path)
    assert np.array_equal(pixels, read_image(path, None).pixels) and has_more_pages == more


def test_a_heic_gives_its_photos_and_not_their_thumbnails(tmp_path):
    heif = pytest.importorskip("pillow_heif").from_pillow(flat(10, (256, 256)))
    heif[0].info["thumbnails"] = [64]
    heif.save(tmp_path / "one.heic")
    heif.add_from_pillow(flat(200, (128, 128)))
    heif.save(tmp_path / "burst.heic")
    assert summary(read_pages(tmp_path / "one.heic")) == [(10, None, None)]
    assert summary(read_pages(tmp_path / "burst.heic")) == [(10, 0, None), (200, 1, None)]


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("suffix", ["tif", "gif", "png"])
@pytest.mark.parametrize("kept", [0.45, 0.6])
def test_a_file_cut_short_gives_its_first_page_and_then_an_error(suffix, kept, tmp_path):
    first, *others = map(Image.fromarray, np.random.default_rng(0).integers(0, 256, (3, 64, 64), np.uint8))
    first.save(path := tmp_path / f"a.{suffix}", save_all=True, append_images=others)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    pages = read_pages(path)
    np.testing.assert_array_equal(next(pages).pixels, first)
    with pytest.raises(UnreadableImageError):
        list(pages)
