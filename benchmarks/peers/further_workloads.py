#!/usr/bin/env python3
"""Ten models unlike the nine of workloads.py, in odd sizes, timed in the same way.

    further_workloads.py {torch,torch-compile,torch-graph,jax} [--device cuda] [WORKLOAD ...]

Prints one JSON object a workload: the median microseconds of one call.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from workloads import JaxOps, TorchOps, Workload, dense_layers, main, mlp, normal, rng


def gru_tagger() -> Workload:
    """19 sentences of 23 words out of 1500, embedded in 50; a GRU of 75; one of 17 tags a word."""

    def loss(ops: Any, p: list[Any], words: Any, y: Any) -> Any:
        states = ops.gru(ops.gather(p[0], words), *p[1:5])
        return ops.cross_entropy(ops.dense(states, p[5], p[6]).reshape(-1, 17), y.reshape(-1))

    gates = [normal(*shape, scale=0.1) for shape in ((225, 50), (225, 75), (225,), (225,))]
    data = [rng.integers(0, 1500, (23, 19)), rng.integers(0, 17, (23, 19))]
    return Workload([normal(1500, 50), *gates, *dense_layers(75, 17)], data, loss)


def vae() -> Workload:
    """560-200-10-200-560, ReLU, binary pixels, noise as an input, batch 75."""
    batch, latent = 75, 10

    def loss(ops: Any, p: list[Any], pixels: Any, noise: Any) -> Any:
        center, log_variance = ops.halves(mlp(ops, p[:4], pixels, ops.relu))
        logits = mlp(ops, p[4:], center + ops.exp(0.5 * log_variance) * noise, ops.relu)
        divergence = 0.5 * (center**2 + ops.exp(log_variance) - log_variance - 1).sum()
        return (ops.summed_sigmoid_cross_entropy(logits, pixels) + divergence) / batch

    data = [rng.integers(0, 2, (batch, 560)).astype(np.float32), normal(batch, latent)]
    return Workload(dense_layers(560, 200, 2 * latent) + dense_layers(latent, 200, 560), data, loss)


def resnet() -> Workload:
    """30x30x3; a stem and residual blocks of 12 and, at stride 2, of 24; 5x5 average pool; batch 12."""

    def loss(ops: Any, p: list[Any], x: Any, y: Any) -> Any:
        stem, first, second, strided, last, shortcut = (p[i : i + 3] for i in range(0, 18, 3))
        conv, relu = ops.normed_conv, ops.relu
        x = relu(conv(x, *stem))
        x = relu(x + conv(relu(conv(x, *first)), *second))
        x = relu(conv(x, *shortcut, stride=2) + conv(relu(conv(x, *strided, stride=2)), *last))
        return ops.cross_entropy(ops.dense(ops.avg_pool(x, 5).reshape(12, -1), p[18], p[19]), y)

    sizes = [(3, 12, 3), (12, 12, 3), (12, 12, 3), (12, 24, 3), (24, 24, 3), (12, 24, 1)]
    params = [p for i, o, k in sizes for p in (normal(o, i, k, k, scale=0.1), normal(o), normal(o))]
    data = [normal(12, 30, 30, 3), rng.integers(0, 10, 12)]
    return Workload(params + dense_layers(3 * 3 * 24, 10), data, loss)


def factorization() -> Workload:
    """1000 ratings by 943 users of 1682 items, at rank 20, with biases and a penalty on the rows used."""
    users, items, batch = 943, 1682, 1000

    def loss(ops: Any, p: list[Any], user: Any, item: Any, ratings: Any) -> Any:
        u, v = ops.gather(p[0], user), ops.gather(p[1], item)
        predicted = (u * v).sum(1) + ops.gather(p[2], user) + ops.gather(p[3], item)
        return ops.squared_error(predicted, ratings) + 0.1 * (u**2 + v**2).mean()

    factors = [normal(users, 20, scale=0.3), normal(items, 20, scale=0.3)]
    biases = [normal(users, scale=0.1), normal(items, scale=0.1)]
    data = [rng.integers(0, users, batch), rng.integers(0, items, batch), normal(batch)]
    return Workload(factors + biases, data, loss)


def gaussian_mixture() -> Workload:
    """float64 log-likelihood of 1500 points in 3 dimensions, under 7 Gaussians with diagonal covariances."""

    def loss(ops: Any, p: list[Any], points: Any) -> Any:
        logits, means, log_scales = p
        z = (points[:, None] - means) * ops.exp(-log_scales)
        log_weights = ops.log_softmax(logits, 0) - log_scales.sum(1) - 0.5 * 3 * math.log(2 * math.pi)
        return ops.logsumexp(log_weights - 0.5 * (z**2).sum(2), 1).sum()

    f64 = np.float64
    params = [normal(7, dtype=f64), normal(7, 3, dtype=f64), normal(7, 3, scale=0.3, dtype=f64)]
    return Workload(params, [normal(1500, 3, dtype=f64)], loss, False)


def neural_ode() -> Workload:
    """15 steps of RK4 through 3-50-3 tanh, squared error of the whole trajectory, batch 45."""
    steps, h = 15, 0.1

    def loss(ops: Any, p: list[Any], start: Any, observed: Any) -> Any:
        def runge_kutta(y: Any) -> Any:
            k1 = mlp(ops, p, y, ops.tanh)
            k2 = mlp(ops, p, ops.add_scaled(y, h / 2, k1), ops.tanh)
            k3 = mlp(ops, p, ops.add_scaled(y, h / 2, k2), ops.tanh)
            k4 = mlp(ops, p, ops.add_scaled(y, h, k3), ops.tanh)
            return ops.add_scaled(y, h / 6, ops.add_scaled(k1, 2, k2 + k3) + k4)

        return ops.squared_error(ops.iterates(runge_kutta, start, steps), observed)

    return Workload(dense_layers(3, 50, 3), [normal(45, 3), normal(steps, 45, 3)], loss)


def siren() -> Workload:
    """2-60-60-60-3, sin, with a frequency of 30 in the first layer; squared error at 1089 points."""

    def loss(ops: Any, p: list[Any], places: Any, colors: Any) -> Any:
        waves = ops.sin(30 * ops.dense(places, p[0], p[1]))
        return ops.squared_error(mlp(ops, p[2:], waves, ops.sin), colors)

    return Workload(dense_layers(2, 60, 60, 60, 3), [normal(1089, 2, scale=0.5), normal(1089, 3)], loss)


def wide_mlp() -> Workload:
    """123-300-300-100-13, layer norm and exact GELU, softmax cross-entropy, batch 500."""

    def loss(ops: Any, p: list[Any], x: Any, y: Any) -> Any:
        for i in (0, 2, 4):
            x = ops.exact_gelu(ops.layer_norm(ops.dense(x, p[i], p[i + 1]), p[8 + i], p[9 + i]))
        return ops.cross_entropy(ops.dense(x, p[6], p[7]), y)

    norms = [normal(width) for width in (300, 300, 100) for _ in range(2)]
    data = [normal(500, 123), rng.integers(0, 13, 500)]
    return Workload(dense_layers(123, 300, 300, 100, 13) + norms, data, loss)


def n_body() -> Workload:
    """The softened Coulomb energy of 301 charges, and its gradient in their positions."""
    softening = 0.1

    def loss(ops: Any, p: list[Any], charges: Any) -> Any:
        return 0.5 * (charges[:, None] * charges * ops.rsqrt(ops.squared_distances(p[0]) + softening)).sum()

    return Workload([normal(301, 3)], [normal(301)], loss, False)


def online_mlp() -> Workload:
    """67-150-90-5, swish, Huber loss, batch 1."""
    return Workload(
        dense_layers(67, 150, 90, 5),
        [normal(1, 67), normal(1, 5)],
        lambda ops, p, x, y: ops.huber_loss(mlp(ops, p, x, ops.swish), y),
    )


FURTHER_WORKLOADS = {
    f.__name__: f
    for f in (
        gru_tagger,
        vae,
        resnet,
        factorization,
        gaussian_mixture,
        neural_ode,
        siren,
        wide_mlp,
        n_body,
        online_mlp,
    )
}


class FurtherTorchOps(TorchOps):
    def __init__(self, mode: str, device: str) -> None:
        super().__init__(mode, device)
        torch, nn = self.torch, self.nn
        self.exp, self.sin, self.rsqrt = torch.exp, torch.sin, torch.rsqrt
        self.log_softmax, self.logsumexp = torch.log_softmax, torch.logsumexp
        self.exact_gelu, self.swish = nn.gelu, nn.silu
        self.squared_error, self.huber_loss = nn.mse_loss, nn.huber_loss
        self.running_statistics: dict[Any, tuple[Any, Any]] = {}  # of each batch norm, by its gain

    def gather(self, table: Any, ids: Any) -> Any:
        return table.index_select(0, ids) if ids.ndim == 1 else self.nn.embedding(ids, table)

    def squared_distances(self, x: Any) -> Any:
        return self.torch.cdist(x, x) ** 2

    def halves(self, x: Any) -> Any:
        return x.chunk(2, 1)

    def add_scaled(self, x: Any, scale: float, y: Any) -> Any:
        return x.add(y, alpha=scale)

    def summed_sigmoid_cross_entropy(self, logits: Any, y: Any) -> Any:
        return self.nn.binary_cross_entropy_with_logits(logits, y, reduction="sum")

    def normed_conv(self, x: Any, w: Any, gain: Any, bias: Any, stride: int = 1) -> Any:
        if gain not in self.running_statistics:
            self.running_statistics[gain] = self.torch.zeros_like(gain), self.torch.ones_like(gain)
        x = self.nn.conv2d(x.permute(0, 3, 1, 2), w, stride=stride, padding=w.shape[2] // 2)
        x = self.nn.batch_norm(x, *self.running_statistics[gain], gain, bias, training=True)
        return x.permute(0, 2, 3, 1)

    def avg_pool(self, x: Any, window: int) -> Any:
        return self.nn.avg_pool2d(x.permute(0, 3, 1, 2), window).permute(0, 2, 3, 1)

    def gru(self, x: Any, wx: Any, wh: Any, bx: Any, bh: Any) -> Any:
        zero = x.new_zeros(1, x.shape[1], wh.shape[1])
        return self.torch.gru(x, zero, [wx, wh, bx, bh], True, 1, 0.0, True, False, False)[0]

    def iterates(self, f: Callable[[Any], Any], x: Any, steps: int) -> Any:
        return self.torch.stack([x := f(x) for _ in range(steps)])


class FurtherJaxOps(JaxOps):
    def __init__(self, device: str, steps_per_call: int = 1) -> None:
        super().__init__(device, steps_per_call)
        self.exp, self.sin, self.rsqrt = self.np.exp, self.np.sin, self.jax.lax.rsqrt
        self.log_softmax, self.logsumexp = self.jax.nn.log_softmax, self.jax.nn.logsumexp
        self.swish = self.jax.nn.silu

    def exact_gelu(self, x: Any) -> Any:
        return self.jax.nn.gelu(x, approximate=False)

    def gather(self, table: Any, ids: Any) -> Any:
        return table[ids]

    def squared_distances(self, x: Any) -> Any:
        return ((x[:, None] - x[None]) ** 2).sum(2)

    def halves(self, x: Any) -> Any:
        return self.np.split(x, 2, axis=1)

    def add_scaled(self, x: Any, scale: float, y: Any) -> Any:
        return x + scale * y

    def squared_error(self, x: Any, y: Any) -> Any:
        return ((x - y) ** 2).mean()

    def huber_loss(self, x: Any, y: Any) -> Any:
        error = abs(x - y)
        return self.np.where(error < 1, 0.5 * error**2, error - 0.5).mean()

    def summed_sigmoid_cross_entropy(self, logits: Any, y: Any) -> Any:
        return (self.softplus(logits) - y * logits).sum()

    def normed_conv(self, x: Any, w: Any, gain: Any, bias: Any, stride: int = 1) -> Any:
        """Keeps no running statistics, which spares JAX a little work that the others do."""
        pads, layout = [(w.shape[2] // 2,) * 2] * 2, ("NHWC", "OIHW", "NHWC")
        x = self.jax.lax.conv_general_dilated(x, w, (stride, stride), pads, dimension_numbers=layout)
        return self.jax.nn.standardize(x, (0, 1, 2)) * gain + bias

    def avg_pool(self, x: Any, window: int) -> Any:
        batch, height, width, channels = x.shape
        return x.reshape(batch, height // window, window, width // window, window, channels).mean((2, 4))

    def gru(self, x: Any, wx: Any, wh: Any, bx: Any, bh: Any) -> Any:
        def cell(h: Any, projected: Any) -> Any:
            xr, xz, xn = self.np.split(projected, 3, axis=1)
            hr, hz, hn = self.np.split(h @ wh.T + bh, 3, axis=1)
            new = self.tanh(xn + self.sigmoid(xr + hr) * hn)
            h = new + self.sigmoid(xz + hz) * (h - new)
            return h, h

        return self.jax.lax.scan(cell, self.np.zeros((x.shape[1], wh.shape[1]), x.dtype), x @ wx.T + bx)[1]

    def iterates(self, f: Callable[[Any], Any], x: Any, steps: int) -> Any:
        return self.jax.lax.scan(lambda y, _: (f(y),) * 2, x, length=steps)[1]


if __name__ == "__main__":
    main(__doc__, FURTHER_WORKLOADS, FurtherTorchOps, FurtherJaxOps)
