import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image, PngImagePlugin

from evaluator.errors import InputError
from submission_kit.datasets import images
from submission_kit.datasets.grey_levels import to_eight_bits
from submission_kit.datasets.images import load_image
from submission_kit.datasets.inventory import take_inventory

DICOM = Path(__file__).with_name("dicom")
GREY = np.add.outer(np.linspace(0, 55, 24), np.linspace(0, 200, 32)).astype(np.uint8)


def assert_shows_grey(path, tolerance=1):
    image = load_image(path)
    assert image.mode == "RGB"
    assert np.abs(np.asarray(image, int) - GREY[..., None]).max() <= tolerance


@pytest.mark.parametrize("suffix", ["png", "tiff"])
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_deep_grey_equals_its_eight_bit_twin(tmp_path, suffix, bits):
    deep = np.rint(GREY * ((2**bits - 1) / 255)).astype(np.uint16)
    Image.fromarray(deep).save(tmp_path / f"scan.{suffix}")
    assert_shows_grey(tmp_path / f"scan.{suffix}")


@pytest.mark.parametrize(
    ("mode", "name"),
    [("L", "a.JPG"), ("P", "a.png"), ("RGBA", "a.dcm.png"), ("LA", "a.png"), ("CMYK", "a.jpeg")],
)
def test_colour_modes(tmp_path, mode, name):
    Image.fromarray(GREY).convert(mode).save(tmp_path / name, quality=98)
    assert_shows_grey(tmp_path / name, tolerance=4)


def test_exif_rotation_is_undone(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(GREY).rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif, quality=98)
    assert_shows_grey(tmp_path / "a.jpg", tolerance=4)


@pytest.mark.parametrize(("kind", "pixels"), [("MONOCHROME2", GREY), ("MONOCHROME1", 255 - GREY)])
def test_dicom(tmp_path, kind, pixels):
    scan = pydicom.Dataset()
    scan.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    scan.set_pixel_data(pixels.astype(np.uint16) * 16, kind, 12)
    scan.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    assert_shows_grey(tmp_path / "a.dcm")


def test_every_bad_file_is_listed_at_once(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8)
    Image.fromarray(noise).save(tmp_path / "good.jpg")
    whole = (tmp_path / "good.jpg").read_bytes()
    bad = {"half.jpg": whole[: len(whole) // 2], "empty.jpg": b"", "page.jpg": b"<html></html>"}
    for name, content in bad.items():
        (tmp_path / name).write_bytes(content)
    inventory = take_inventory([*tmp_path.iterdir(), tmp_path / "absent.jpg"], tmp_path)
    with pytest.raises(InputError, match="4 of the images") as error:
        inventory.require_all()
    assert all(name in str(error.value) for name in [*bad, "absent.jpg"])
    assert list(inventory.digests) == [tmp_path / "good.jpg"]


def test_too_many_pixels(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    Image.fromarray(GREY).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="32 x 24 is over the limit"):
        load_image(tmp_path / "a.png")


def saved(tmp_path, pixels, name="scan.png", **options):
    Image.fromarray(pixels).save(tmp_path / name, **options)
    return tmp_path / name


def levels(path):
    return np.asarray(load_image(path), int)[..., 0]


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_eight_bit_pixels_stay_and_comments_go(tmp_path, name):
    text = PngImagePlugin.PngInfo()
    text.add_text("comment", "Patient: DOE")
    path = saved(tmp_path, GREY // 5, name, comment="Patient: DOE", pnginfo=text)
    image, copy = load_image(path), io.BytesIO()
    assert image.tobytes() == Image.open(path).convert("RGB").tobytes()
    image.save(copy, "JPEG")
    assert b"DOE" not in copy.getvalue()
    assert (image.info, dict(image.getexif())) == ({}, {})


@pytest.mark.parametrize("hot", [4096, 20_000, 65_535])
def test_a_hot_pixel_does_not_darken_the_rest(tmp_path, hot):
    deep = np.rint(GREY * (4095 / 255)).astype(np.uint16)
    deep[-1, -1] = hot
    assert_shows_grey(saved(tmp_path, deep))


def test_brightness_never_jumps():
    tops = np.geomspace(100, 65_000, 400)
    means = [to_eight_bits(np.rint(GREY / 255 * top).astype(np.uint16)).mean() for top in tops]
    assert np.abs(np.diff(np.log(means))).max() < 0.05


def test_white_is_zero(tmp_path):
    assert_shows_grey(
        saved(tmp_path, (255 - GREY).astype(np.uint16) * 257, "a.tif", tiffinfo={262: 0})
    )


@pytest.mark.parametrize("name", ["a.tif", "a.gif"])
def test_several_pages_are_refused(tmp_path, name):
    path = saved(tmp_path, GREY, name, save_all=True, append_images=[Image.fromarray(255 - GREY)])
    with pytest.raises(InputError, match="2 frames or pages"):
        load_image(path)


def test_deep_colour_is_right_or_refused(tmp_path):
    def write(white):
        rows = np.rint(np.repeat(GREY, 3, axis=1) * (white / 255)).astype(">u2")
        with (tmp_path / "a.png").open("wb") as file:
            file.write(b"\x89PNG\r\n\x1a\n")
            PngImagePlugin.putchunk(file, b"IHDR", struct.pack(">2I5B", 32, 24, 16, 2, 0, 0, 0))
            content = b"".join(b"\0" + row.tobytes() for row in rows)
            PngImagePlugin.putchunk(file, b"IDAT", zlib.compress(content))
            PngImagePlugin.putchunk(file, b"IEND")
        return tmp_path / "a.png"

    assert_shows_grey(write(65535))
    with pytest.raises(InputError, match="almost black"):
        load_image(write(4095))


def test_only_a_jpeg_is_reduced_on_request(tmp_path):
    assert load_image(saved(tmp_path, GREY, "a.jpg"), at_least=10).size == (16, 12)
    assert load_image(saved(tmp_path, GREY, "a.png"), at_least=10).size == (32, 24)


def dicom(tmp_path, pixels, bits=16, **tags):
    scan = pydicom.Dataset()
    scan.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    scan.set_pixel_data(pixels, "MONOCHROME2", bits)
    for tag, value in tags.items():
        setattr(scan, tag, value)
    scan.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    return tmp_path / "a.dcm"


@pytest.mark.parametrize(("value", "declared"), [(-32768, True), (-32768, False), (9000, True)])
def test_padding_is_black_and_does_not_set_the_range(tmp_path, value, declared):
    padded = np.pad(GREY.astype(np.int16) * 8 - 1000, 4, constant_values=value)
    path = dicom(tmp_path, padded, **({"PixelPaddingValue": value} if declared else {}))
    assert np.abs(levels(path) - np.pad(GREY, 4)).max() <= 1


@pytest.mark.parametrize("word", ["<u2", "u1"])
def test_a_long_eight_bit_voi_table(tmp_path, word):
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [1024, 0, 8])
    table.add_new("LUTData", "OW", (np.arange(1024) // 4).astype(word).tobytes())
    tags = {"RescaleSlope": 2, "RescaleIntercept": 0, "VOILUTSequence": [table]}
    assert_shows_grey(dicom(tmp_path, GREY.astype(np.uint16) * 2, **tags))


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        ("deflated.dcm", 0),
        ("implicit-body.dcm", 6),
        ("no-preamble.dcm", 0),
        ("no-syntax.dicom", 0),
        ("IM000042", 0),
        ("zero-width.dcm", 0),
        ("jpeg-lossless.dcm", 0),
        ("jpeg-ls.dcm", 0),
        ("jpeg-12-bit.dcm", 2),
    ],
)
@pytest.mark.filterwarnings("ignore:Expected explicit VR")
def test_dicom_as_scanners_write_it(name, tolerance):
    if name.startswith("jpeg"):
        pytest.importorskip("libjpeg")
    assert np.abs(levels(DICOM / name) - levels(DICOM / "twin.dcm")).max() <= tolerance


def test_a_missing_decoder_is_named_and_not_remembered(tmp_path, monkeypatch):
    pytest.importorskip("libjpeg")
    path = DICOM / "jpeg-ls.dcm"
    with monkeypatch.context() as patch:
        patch.setattr(pydicom.pixels.get_decoder(pydicom.uid.JPEGLSLossless), "_available", {})
        patch.setattr("submission_kit.datasets.dicom.find_spec", lambda name: None)
        assert "pip install '.[dicom]'" in take_inventory([path], tmp_path).unreadable[path]
    assert list(take_inventory([path], tmp_path).digests) == [path]


def test_a_newer_reader_examines_the_images_again(tmp_path, monkeypatch):
    path = saved(tmp_path, GREY)
    assert take_inventory([path], tmp_path).digests
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    assert take_inventory([path], tmp_path).digests
    monkeypatch.setattr("submission_kit.datasets.inventory.PIXELS_VERSION", -1)
    assert list(take_inventory([path], tmp_path).unreadable) == [path]


def test_dicom_without_a_picture(tmp_path):
    with pytest.raises(InputError, match="holds no picture"):
        load_image(DICOM / "no-picture.dcm")
    (tmp_path / "page.dcm").write_text("<html>Not found</html>" * 20)
    with pytest.raises(InputError, match="not an image"):
        load_image(tmp_path / "page.dcm")
