"""The operations in the matrix products of one training step, for the models that their products bound.

A multiplication and an addition count as two. A step does each product three times: forward, and for the
gradient of either operand. But a product with the model's input needs no gradient for that input.
"""


def product(rows: int, inner: int, columns: int, *, of_input: bool = False) -> int:
    return 2 * rows * inner * columns * (2 if of_input else 3)


def mlp(rows: int, *widths: int, of_input: bool = False) -> int:
    layers = enumerate(zip(widths, widths[1:]))
    return sum(product(rows, *pair, of_input=of_input and i == 0) for i, pair in layers)


def conv(
    batch: int, result_side: int, window: int, inputs: int, outputs: int, *, of_input: bool = False
) -> int:
    """Counts the products with the padding too."""
    return product(batch * result_side**2, window**2 * inputs, outputs, of_input=of_input)


def transformer_block(batch: int, tokens: int, width: int) -> int:
    """Counts the whole square of attention, with the half that is masked."""
    rows = batch * tokens
    attention = (
        product(rows, width, 3 * width) + 2 * product(rows, tokens, width) + product(rows, width, width)
    )
    return attention + mlp(rows, width, 4 * width, width)


PRODUCT_FLOPS = {
    "fashion_mlp": mlp(128, 784, 256, 128, 10, of_input=True),
    "cnn": conv(64, 28, 3, 1, 16, of_input=True) + conv(64, 14, 3, 16, 32) + mlp(64, 7 * 7 * 32, 64, 10),
    "lstm": product(32 * 32, 32, 512, of_input=True) + product(32 * 32, 128, 512) + product(32, 128, 10),
    "transformer": 2 * transformer_block(16, 64, 128) + product(16 * 64, 128, 96),
    "gru_tagger": product(23 * 19, 50, 225) + product(23 * 19, 75, 225) + product(23 * 19, 75, 17),
    "vae": mlp(75, 560, 200, 20, of_input=True) + mlp(75, 10, 200, 560),
    "resnet": (
        conv(12, 30, 3, 3, 12, of_input=True)
        + 2 * conv(12, 30, 3, 12, 12)
        + conv(12, 15, 3, 12, 24)
        + conv(12, 15, 3, 24, 24)
        + conv(12, 15, 1, 12, 24)
        + product(12, 3 * 3 * 24, 10)
    ),
    "wide_mlp": mlp(500, 123, 300, 300, 100, 13, of_input=True),
}
