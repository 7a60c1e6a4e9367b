"""Holds Xenova/all-MiniLM-L6-v2 against ONNX Runtime on a padded batch, trains it a step, and times both.

usage: check_minilm.py DODIFF TIME_ONNX
"""

import os
import statistics
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from peers import Arrays, Program, require_close, run_in_runtime, save, session_of
from tokenizers import Padding, Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
OUTPUT = "last_hidden_state"
SENTENCES = [
    "A gradient points uphill.",
    "The plan is compiled once, and then runs many times without asking for any more memory.",
    "Short.",
    "Sentences of different lengths are padded, and a mask tells the padding from the words.",
]


def batch_of(sentences: list[str], length: int | None = None) -> Arrays:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    encodings = tokenizer.encode_batch(sentences, padding=Padding(length=length))
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {
        name: np.array([getattr(each, field) for each in encodings], np.int64)
        for name, field in fields.items()
    }


def check(dodiff: Program, model: Path, folder: Path) -> None:
    inputs = batch_of(SENTENCES)
    assert not inputs["attention_mask"].all()
    ours, theirs = dodiff.run(model, inputs), run_in_runtime(model, inputs)
    require_close(ours, theirs, 1e-4, 1e-4)
    print(f"largest difference from ONNX Runtime: {np.abs(ours[OUTPUT] - theirs[OUTPUT]).max():.1e}")

    # One step towards the states of other sentences.
    targets = np.roll(theirs[OUTPUT], 1, 0)
    data, tuned = folder / "data.npz", folder / "tuned.onnx"
    save(data, {**inputs, "targets": targets})
    dodiff("train", model, "--data", data, "--loss", "mse", "--learning-rate", 1e-5, "--out", tuned)
    stepped = run_in_runtime(tuned, inputs)
    require_close(dodiff.run(tuned, inputs), stepped, 1e-4, 1e-4)
    before, after = (np.mean((each[OUTPUT] - targets) ** 2) for each in (theirs, stepped))
    print(f"one step of Adam takes the loss from {before:.4f} to {after:.4f}, as ONNX Runtime computes it")
    assert after < before


def milliseconds_in_runtime(model: Path, inputs: Arrays) -> float:
    session = session_of(model, len(os.sched_getaffinity(0)))
    return 1000 * statistics.median(timeit.repeat(lambda: session.run(None, inputs), number=1, repeat=22)[1:])


def compare_speed(time_onnx: Program, model: Path, inputs: Arrays, folder: Path) -> None:
    """They take turns, and each one's best median counts."""
    save(folder / "inputs.npz", inputs)
    rounds = []
    for _ in range(3):
        run, step = map(float, time_onnx(model, folder / "inputs.npz").split())
        rounds.append((run, milliseconds_in_runtime(model, inputs), step))
    run, peer, step = np.min(rounds, 0)
    batch, length = inputs["input_ids"].shape
    print(f"| {batch} x {length} | {run:.1f} | {peer:.1f} | {peer / run:.2f} | {step:.0f} |")


def main(dodiff: str, time_onnx: str) -> None:
    model = Path(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    with tempfile.TemporaryDirectory() as folder:
        check(Program(dodiff), model, Path(folder))
        print("| Tokens | dodiff, ms | ONNX Runtime, ms | Ratio | A training step, ms |")
        for inputs in [
            batch_of(SENTENCES[:1], 16),
            batch_of(SENTENCES * 2, 32),
            batch_of(SENTENCES * 4, 128),
        ]:
            compare_speed(Program(time_onnx), model, inputs, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
