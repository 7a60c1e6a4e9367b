// The five core ops, forward only.

#include "workload.hpp"

namespace bench {
namespace {

using namespace dodiff;

SDVariable matrix(Model& model) { return model.feed(model.normal({2048, 1024})); }

Plan broadcastAddAlong(Model& model, int axis) {
  const SDVariable x = matrix(model);
  return model.forward(broadcastAdd(x, model.feed(model.normal({x.shape()[axis]})), axis));
}

Plan biasAddTo(Model& model, const Shape& shape, DataFormat format) {
  const SDVariable value = model.feed(model.normal(shape));
  return model.forward(biasAdd(value, model.feed(model.normal({64})), {format}));
}

Plan sparseProduct(Model& model, bool adjointA) {
  constexpr std::int64_t size = 8192;
  constexpr std::int64_t entries = 262144;
  const SDVariable indices = model.constant(model.integers({entries, 2}, size, DataType::Int64));
  const SDVariable values = model.constant(model.normal({entries}, 0.3));
  const SDVariable b = model.feed(model.normal({size, 64}));
  return model.forward(sparseTensorDenseMatMul(indices, values, {size, size}, b, {.adjointA = adjointA}));
}

Plan maxPool(Model& model) {
  const SDVariable codes = model.feed(model.integers({32, 56, 56, 64}, 256, DataType::UInt8));
  const SDVariable low = model.feed(NDArray::scalar(0.0F));
  const SDVariable high = model.feed(NDArray::scalar(6.0F));
  return model.forward(quantizedMaxPool(codes, low, high, {1, 3, 3, 1}, {1, 2, 2, 1}, Padding::Same).output);
}

}  // namespace

std::vector<Workload> coreOps() {
  return {
      {"broadcast_add_dim0", [](Model& m) { return broadcastAddAlong(m, 0); }},
      {"broadcast_add_dim1", [](Model& m) { return broadcastAddAlong(m, 1); }},
      {"bias_add_nhwc", [](Model& m) { return biasAddTo(m, {32, 28, 28, 64}, DataFormat::NHWC); }},
      {"bias_add_nchw", [](Model& m) { return biasAddTo(m, {32, 64, 28, 28}, DataFormat::NCHW); }},
      {"sum_axis0", [](Model& m) { return m.forward(sum(matrix(m), 0)); }},
      {"sum_axis1", [](Model& m) { return m.forward(sum(matrix(m), 1)); }},
      {"sum_axes023", [](Model& m) { return m.forward(sum(m.feed(m.normal({32, 64, 28, 28})), {0, 2, 3})); }},
      {"spmm", [](Model& m) { return sparseProduct(m, false); }},
      {"spmm_adjoint_a", [](Model& m) { return sparseProduct(m, true); }},
      {"quantized_max_pool", maxPool},
  };
}

}  // namespace bench
