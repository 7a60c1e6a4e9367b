#!/usr/bin/env python3
"""Long attention in PyTorch, and published models in ONNX Runtime, on all of the process's processors.

    larger_workloads.py {torch,onnxruntime} [WORKLOAD ...]

Prints one JSON object for each workload. The models are in $PEER_INPUTS, where export.py has put them.
"""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from workloads import measure, print_fastest

ATTENTIONS = {"attention_1k": (12, 1024), "attention_4k": (12, 4096), "attention_4k_gradient": (8, 4096)}
MINILM = "Xenova/all-MiniLM-L6-v2"


def inputs_of(name: str) -> list[np.ndarray]:
    """The query, the key and the value, and for a gradient the upstream one."""
    rng = np.random.default_rng(0)
    count = 4 if name.endswith("gradient") else 3
    return [rng.standard_normal((1, *ATTENTIONS[name], 64), np.float32) for _ in range(count)]


def attention_step(name: str) -> Callable[[], list[Any]]:
    import torch

    inputs = [torch.from_numpy(array) for array in inputs_of(name)]
    qkv = [each.requires_grad_(len(inputs) == 4) for each in inputs[:3]]

    def step() -> list[Any]:
        y = torch.nn.functional.scaled_dot_product_attention(*qkv, is_causal=True)
        return [y.detach(), *(torch.autograd.grad(y, qkv, inputs[3]) if len(inputs) == 4 else [])]

    return step


def write_resnet(path: Path, batch: int) -> dict[str, Any]:
    """With its batch norms as nodes of their own."""
    import timm
    import torch

    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    x = np.random.default_rng(0).standard_normal((batch, 3, 224, 224), np.float32)
    torch.onnx.export(
        model, (torch.from_numpy(x),), path, input_names=["x"], dynamo=False, do_constant_folding=False
    )
    return {"x": x}


def write_minilm(path: Path, file: str, batch: int, length: int) -> dict[str, Any]:
    """Every second sentence is half padding."""
    from huggingface_hub import hf_hub_download

    shutil.copy(hf_hub_download(MINILM, f"onnx/{file}"), path)
    mask = np.ones((batch, length), np.int64)
    mask[1::2, length // 2 :] = 0
    ids = np.random.default_rng(0).integers(1000, 30000, mask.shape)
    return {"input_ids": ids * mask, "attention_mask": mask, "token_type_ids": 0 * mask}


WRITERS: dict[str, Callable[[Path], dict[str, Any]]] = {
    "resnet18_1": lambda path: write_resnet(path, 1),
    "resnet18_8": lambda path: write_resnet(path, 8),
    "minilm": lambda path: write_minilm(path, "model.onnx", 8, 32),
    "minilm_int8": lambda path: write_minilm(path, "model_quantized.onnx", 1, 32),
}


def write_model(name: str, folder: Path) -> None:
    np.savez(folder / "feeds.npz", **WRITERS[name](folder / "model.onnx"))


def runtime_step(folder: Path, exact: bool = False) -> Callable[[], list[Any]]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    if exact:  # without VNNI, its quicker sums of codes saturate
        options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    feeds = dict(np.load(folder / "feeds.npz"))
    return lambda: session.run(None, feeds)


def times_of(peer: str, name: str) -> list[float]:
    if (peer == "torch") != (name in ATTENTIONS):
        return []
    step = attention_step(name) if peer == "torch" else runtime_step(Path(os.environ["PEER_INPUTS"], name))
    return [measure(step, lambda: None)["us"]]


if __name__ == "__main__":
    print_fastest(__doc__, ["torch", "onnxruntime"], times_of)
