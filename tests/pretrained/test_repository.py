import sys

import huggingface_hub.constants
import huggingface_hub.utils
import pytest

import labelcost as lc
from labelcost.pretrained.repository import Repository
from labelcost.pretrained.text_model import TextModel
from tests.pretrained import tiny


def test_neither_code_nor_pickles_are_downloaded(tmp_path, monkeypatch):
    files = [
        "config.json",
        "onnx/model.onnx",
        "onnx/model_int8.onnx",
        "pytorch_model.bin",
        "modeling.py",
        "2_Dense/a.bin",
    ]
    folder, fetched = tiny.text_model(tmp_path), set()

    def download(name, allow_patterns, revision):
        fetched.update(huggingface_hub.utils.filter_repo_objects(files, allow_patterns=allow_patterns))
        return folder

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    repository = Repository.open("someone/model")
    assert TextModel.read(repository).name == "someone/model" and not repository.safetensors()
    assert fetched == {"config.json", "onnx/model.onnx"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("someone/model", "cannot download.*name its folder"),
        ("no such name", "neither a folder nor a model"),
        ("./absent", "is not a folder"),
        ("", "is not a folder"),
        (True, "name or a folder"),
    ],
)
def test_a_model_that_is_out_of_reach_gets_one_message(tmp_path, monkeypatch, name, message):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(lc.InputError, match=message):
        Repository.open(name)


@pytest.mark.parametrize(
    ("weights", "absent", "message"),
    [
        ("pytorch_model.bin", "torch", "Pickled weights"),
        ("model.safetensors", "torch", 'ships no ONNX file, so it needs the "finetune" extra'),
        ("model.safetensors", "onnxruntime", 'needs the "encoders" extra'),
    ],
)
def test_weights_that_cannot_be_read_say_what_would_do(tmp_path, monkeypatch, weights, absent, message):
    (tiny.text_model(tmp_path) / "onnx" / "model.onnx").rename(tmp_path / weights)
    monkeypatch.setitem(sys.modules, absent, None)
    with pytest.raises(lc.InputError, match=message):
        TextModel.read(Repository.open(tmp_path))
