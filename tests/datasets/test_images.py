import numpy as np
import pydicom
import pytest
from PIL import Image

from evaluator.errors import InputError
from submission_kit.datasets import images
from submission_kit.datasets.images import load_image
from submission_kit.datasets.inventory import take_inventory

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
