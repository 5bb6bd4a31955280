import argparse
import pickle
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest

from evaluator.errors import InputError
from submission_kit.networks.conversion import load_original, r2gen_resnet
from submission_kit.networks.models.r2gen import R2Gen
from submission_kit.store import pth
from submission_kit.store.pth import read_pth


def checkpoint(path, offset, shape, strides, extra=None, key="state_dict", name="w"):
    """A zip checkpoint with one tensor `w` on a storage that holds 0 to 5."""

    def pushed(value):
        return pickle.dumps(value, protocol=2)[2:-1]

    storage = b"(" + pushed("storage") + b"ctorch\nFloatStorage\n"
    storage += pushed("0") + pushed("cpu") + pushed(6) + b"tQ"
    tensor = b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage
    tensor += pushed(offset) + pushed(shape) + pushed(strides) + b"tR"
    state = b"}" + pushed(name) + tensor + b"s"
    top = b"}" + pushed(key) + state + b"s" + pushed("extra") + pushed(extra) + b"s."
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("any/data.pkl", top)
        archive.writestr("any/data/0", np.arange(6, dtype="<f4").tobytes())
    return path


def test_offsets_and_strides_are_followed(tmp_path):
    tensors = read_pth(checkpoint(tmp_path / "a.pth", 1, (2, 2), (1, 3)))
    assert tensors["w"].tolist() == [[1, 4], [2, 5]]


def test_the_random_state_that_m2t_saves_is_passed_over(tmp_path):
    extra = (np.random.RandomState(0).get_state(), np.float64(0.5))
    assert list(read_pth(checkpoint(tmp_path / "a.pth", 0, (6,), (1,), extra))) == ["w"]


def test_what_lightning_saves_beside_the_weights_is_passed_over(tmp_path, monkeypatch):
    settings = type("AttributeDict", (dict,), {"__module__": "pytorch_lightning"})
    monkeypatch.setitem(sys.modules, "pytorch_lightning", SimpleNamespace(AttributeDict=settings))
    extra = {settings: settings(model="roberta-base"), "more": [argparse.Namespace(a=1), {2}]}
    assert list(read_pth(checkpoint(tmp_path / "a.pth", 0, (6,), (1,), extra))) == ["w"]


def test_the_names_that_data_parallel_gives_are_undone(tmp_path):
    path = checkpoint(tmp_path / "a.pth", 0, (6,), (1,), key="model_state_dict", name="module.w")
    assert list(read_pth(path)) == ["w"]


def test_changing_a_mapped_tensor_leaves_the_file_alone(tmp_path):
    path = checkpoint(tmp_path / "a.pth", 1, (2,), (2,))
    read_pth(path, mapped=True)["w"][:] = 0
    assert read_pth(path, mapped=True)["w"].tolist() == [1, 3]


@pytest.mark.parametrize("view", [(1, (6,), (1,)), (0, (2,), (-1,)), (-1, (1,), (1,))])
def test_a_tensor_outside_its_storage_is_refused(tmp_path, view):
    with pytest.raises(InputError, match="w reaches outside its storage"):
        read_pth(checkpoint(tmp_path / "a.pth", *view))


def test_no_name_outside_the_allow_list_is_called(tmp_path, capsys):
    class Greeting:
        def __reduce__(self):
            return print, ("called",)

    (tmp_path / "legacy.pth").write_bytes(pickle.dumps(Greeting()))
    for path in (tmp_path / "legacy.pth", checkpoint(tmp_path / "a.pth", 0, (), (), Greeting())):
        with pytest.raises(InputError, match="print, which could run code"):
            read_pth(path)
    assert "called" not in capsys.readouterr().out


def test_the_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(pth, "LARGEST_CHECKPOINT", 10_000)
    path = checkpoint(tmp_path / "a.pth", 0, (6,), (1,))
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("any/data/1", bytes(20_000))
    with pytest.raises(InputError, match="the limit"):
        read_pth(path)


@pytest.mark.parametrize("name", ["checkpoint.pth", "checkpoint_legacy.pth"])
@pytest.mark.parametrize("kept", [0, 100, 200_000])
def test_a_cut_download_is_refused(original, tmp_path, name, kept):
    (tmp_path / name).write_bytes((original("r2gen").folder / name).read_bytes()[:kept])
    with pytest.raises(InputError, match="cannot be read as a PyTorch checkpoint"):
        read_pth(tmp_path / name)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="no such checkpoint"):
        read_pth(tmp_path / "absent.pth")


def test_weights_of_another_vocabulary_or_network_are_refused(original):
    network = R2Gen(**original("r2gen").sizes | {"vocabulary_size": 5})
    with pytest.raises(InputError, match="sizes and the vocabulary it was trained with"):
        load_original(network, original("r2gen").weights, "a.pth")
    with pytest.raises(InputError, match="that were saved from R2Gen"):
        load_original(network, original("m2").weights, "a.pth")
    with pytest.raises(InputError, match="no whole ResNet"):
        r2gen_resnet(original("m2").weights, "a.pth")
