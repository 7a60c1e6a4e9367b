"""Holds dodiff against two models as Hugging Face publishes them.

usage: check_published.py DODIFF LOAD_BY_NAME
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from huggingface_hub import hf_hub_download
from peers import Program
from safetensors.numpy import load_file
from safetensors.torch import save_model
from sklearn.datasets import load_sample_images
from transformers import T5ForConditionalGeneration

T5 = "google-t5/t5-small"
RESNET = "hf_hub:timm/resnet18.a1_in1k"


def check_weights(load_by_name: str, path: Path, weights: dict[str, Any], folder: Path) -> None:
    lines = "".join(f"{name} {' '.join(map(str, each.shape))}\n" for name, each in weights.items())
    out = folder / "loaded.safetensors"
    printed = subprocess.check_output([load_by_name, path, out], input=lines, text=True)
    rise, *extra = printed.split()
    loaded = load_file(out)
    for name, each in weights.items():
        np.testing.assert_array_equal(loaded[name], each.detach(), name, strict=True)
    share = int(rise) / sum(each.nbytes for each in loaded.values())
    print(f"{path.name}: {len(loaded)} weights, with {share:.1%} more memory than they take; unused: {extra}")
    assert share < 0.05


def check_t5(load_by_name: str, folder: Path) -> None:
    model = T5ForConditionalGeneration.from_pretrained(T5)
    parameters = dict(model.named_parameters())
    check_weights(load_by_name, Path(hf_hub_download(T5, "model.safetensors")), parameters, folder)

    model.save_pretrained(folder / "shards", max_shard_size="70MB")
    check_weights(load_by_name, folder / "shards/model.safetensors.index.json", parameters, folder)

    save_model(model, folder / "tied.safetensors")
    check_weights(load_by_name, folder / "tied.safetensors", model.state_dict(), folder)


def photographs(model: Any) -> Any:
    """Three crops of each of scikit-learn's two."""
    images = np.array(load_sample_images().images)
    crops = np.concatenate([images[:, 100:324, left : left + 224] for left in (60, 200, 340)])
    scaled = (crops / 255 - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
    return torch.tensor(scaled, dtype=torch.float32).permute(0, 3, 1, 2).contiguous()


def check_resnet(dodiff: Program, folder: Path) -> None:
    model = timm.create_model(RESNET, pretrained=True).eval()
    x = photographs(model)
    theirs = model(x).detach().numpy()
    for dtype, tolerance in ((torch.float32, 1e-3), (torch.float16, 0.1)):
        path = folder / f"resnet{dtype.itemsize}.onnx"
        torch.onnx.export(
            model.to(dtype), (x.to(dtype),), path, input_names=["x"], output_names=["y"], verbose=False
        )
        ours = dodiff.run(path, {"x": x.to(dtype).numpy()})["y"]
        gap = np.abs(ours - theirs).max()
        print(f"{dtype}: classes {ours.argmax(1)}, with logits within {gap:.1e} of PyTorch's")
        np.testing.assert_array_equal(ours.argmax(1), theirs.argmax(1))
        np.testing.assert_allclose(ours, theirs, 0, tolerance)


def main(dodiff: str, load_by_name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        check_t5(load_by_name, Path(folder))
        check_resnet(Program(dodiff), Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
