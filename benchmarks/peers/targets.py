"""The workloads by group, each with the least ratio to the fastest peer that it is meant to reach."""

CORE_OPS: dict[str, float] = {
    "broadcast_add_dim0": 0.95,
    "broadcast_add_dim1": 0.95,
    "bias_add_nhwc": 0.95,
    "bias_add_nchw": 0.95,
    "sum_axis0": 2,
    "sum_axis1": 1,
    "sum_axes023": 1,
    "spmm": 2,
    "spmm_adjoint_a": 4,
    "quantized_max_pool": 2,
}
MODELS: dict[str, float] = {
    "tiny_mlp": 4,
    "logistic": 4,
    "broadcast_chain": 6,
    "gcn": 6,
    "pinn": 2.5,
    "fashion_mlp": 1.35,
    "cnn": 2.5,
    "lstm": 1.8,
    "transformer": 1.6,
}
FURTHER: dict[str, float] = {
    "gru_tagger": 1,
    "vae": 1,
    "resnet": 1,
    "factorization": 1,
    "gaussian_mixture": 1,
    "neural_ode": 1,
    "siren": 1,
    "wide_mlp": 1,
    "n_body": 1,
    "online_mlp": 1,
}
DERIVATIVES: dict[str, float] = {
    "hessian_dense": 1,
    "hessian_sparse": 2,
    "jacobian_network": 1.3,
    "bundle_adjustment": 6,
    "per_example": 1.5,
}
SCALARS: dict[str, float] = {
    "pendulum": 1,
    "particle": 1,
    "expression": 1.5,
    "lotka_volterra": 1,
    "ode_fit": 2,
    "reprojection": 1,
    "wave": 2,
    "wave_gradient": 1.5,
    "scalar_build": 0.1,
}
TABLES: dict[str, float] = {
    "embedding_sgd": 2,
    "embedding_adagrad": 2,
    "embedding_lazy_adam": 2,
    "cumsum": 1,
    "cumprod": 1,
    "top_k": 1,
}
LARGER: dict[str, float] = {
    "attention_1k": 1.1,
    "attention_4k": 1.1,
    "attention_4k_gradient": 1.1,
    "resnet18_1": 1,
    "resnet18_8": 1,
    "minilm": 1.05,
    "minilm_int8": 0.7,
}
GROUPS = {
    "core": CORE_OPS,
    "models": MODELS,
    "further": FURTHER,
    "derivatives": DERIVATIVES,
    "scalars": SCALARS,
    "tables": TABLES,
    "larger": LARGER,
}
TARGETS = CORE_OPS | MODELS | FURTHER | DERIVATIVES | SCALARS | TABLES | LARGER

# For the geometric mean of a group's ratios.
MEAN_TARGETS = {"further": 2}
