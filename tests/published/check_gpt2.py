"""Holds the losses and the tokens of the example gpt2_lora against PyTorch, on distilbert/distilgpt2.

usage: check_gpt2.py GPT2_LORA
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from transformers import AutoTokenizer, GPT2LMHeadModel

MODEL = "distilbert/distilgpt2"
STEPS, WINDOW, RATE, TOKENS = 30, 64, 3e-3, 60
PROMPT = "A plan is"
TEXT = 2 * (
    "A plan is compiled once, and then it runs 1,000 times: it doesn't ask for more memory.\n"
    "A gradient is more nodes, so we'll differentiate it again.  Threads share a step's rows.\n\n"
    "Weights that a plan does not write are packed once (and again after they've changed).\n"
)


def run_example(program: str, folder: Path, *options: Any) -> tuple[list[float], list[int]]:
    command = [program, "--model", folder, "--prompt", PROMPT, "--tokens", TOKENS, *options]
    report, written = subprocess.check_output(list(map(str, command)), text=True).split("\n\n", 1)
    *losses, tokens = report.splitlines()
    print(repr(written))
    return [float(line.split()[1]) for line in losses], list(map(int, tokens.split()[1:]))


def generated(model: Any, tokenizer: Any) -> list[int]:
    prompt = tokenizer(PROMPT, return_tensors="pt")
    tokens = model.generate(**prompt, do_sample=False, max_new_tokens=TOKENS, eos_token_id=None)
    return tokens[0, -TOKENS:].tolist()


def add_adapters(model: Any, downs: dict[str, Any]) -> list[Any]:
    adapters = []
    for index, block in enumerate(model.transformer.h):
        down = downs[f"h.{index}.down"].requires_grad_()
        up = torch.zeros(down.shape[1], 3 * down.shape[0], requires_grad=True)
        block.attn.c_attn.register_forward_hook(lambda _, x, y, down=down, up=up: y + x[0] @ down @ up)
        adapters += [down, up]
    return adapters


def trained_losses(model: Any, adapters: list[Any], text: Any) -> list[float]:
    adam, losses = torch.optim.Adam(adapters, RATE), []
    for step in range(STEPS):
        first = step % ((len(text) - 1) // WINDOW) * WINDOW
        logits = model(text[None, first : first + WINDOW]).logits[0]
        loss = torch.nn.functional.cross_entropy(logits, text[first + 1 : first + WINDOW + 1])
        adam.zero_grad()
        loss.backward()
        adam.step()
        losses.append(loss.item())
    return losses


def main(program: str) -> None:
    hf_hub_download(MODEL, "merges.txt")
    folder = Path(hf_hub_download(MODEL, "model.safetensors")).parent
    model = GPT2LMHeadModel.from_pretrained(MODEL).eval().requires_grad_(False)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    with tempfile.TemporaryDirectory() as work:
        start, text = Path(work, "start.safetensors"), Path(work, "text.txt")
        text.write_text(TEXT)
        _, before = run_example(program, folder, "--adapters", start)
        np.testing.assert_array_equal(before, generated(model, tokenizer))

        losses, after = run_example(program, folder, "--text", text, "--steps", STEPS)
        adapters = add_adapters(model, load_file(start))
        theirs = trained_losses(model, adapters, torch.tensor(tokenizer.encode(TEXT)))
        np.testing.assert_allclose(losses, theirs, 0, 2e-3)
        np.testing.assert_array_equal(after, generated(model, tokenizer))
        assert after != before
    gap = np.abs(np.subtract(losses, theirs)).max()
    print(
        f"{STEPS} steps take the loss from {losses[0]:.2f} to {losses[-1]:.2f}, within {gap:.0e} of PyTorch's"
    )
    print(f"the {TOKENS} tokens before and after them are PyTorch's")


if __name__ == "__main__":
    main(*sys.argv[1:])
