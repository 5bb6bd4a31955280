import json
import shutil

from PIL import Image


def test_a_clean_set_passes(cli):
    checked = cli("check", "demo")
    assert checked.exit_code == 0
    assert "130 train, 30 val, 40 test" in checked.stdout


def test_every_fault_is_found(cli, demo_copy):
    images = demo_copy / "images"
    (images / "demo001.jpg").write_bytes(b"")
    (images / "demo002.jpg").rename(images / "stray.jpg")
    shutil.copy(images / "demo003.jpg", images / "demo160.jpg")
    Image.open(images / "demo004.jpg").resize((400, 400)).save(images / "demo161.jpg", quality=70)
    (demo_copy / "val.tsv").write_text("demo130\t\ndemo131\tThe cyst, the cyst.\n")
    (demo_copy / "cases.tsv").write_text("demo005\tA\ndemo162\tA\ndemo006\tB\ndemo007\tB\n")

    checked = cli("check", demo_copy, "--json")
    found = json.loads(checked.stdout)
    assert checked.exit_code == 1
    assert found["unreadable"] == [f"{images / 'demo001.jpg'}: the file is empty"]
    assert found["missing"] == [str(images / "demo002.jpg")]
    assert str(images / "stray.jpg") in found["unused"]
    assert found["empty_captions"] == ["demo130"]
    assert found["duplicates"] == [["train/demo003", "test/demo160"]]
    assert ["train/demo004", "test/demo161"] in found["near_duplicates"]
    assert found["shared_cases"] == ["A"]
    assert found["statistics"]["captions"] == 132
    assert found["statistics"]["words_per_caption"]["least"] == 0
