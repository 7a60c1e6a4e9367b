#include "op_table/table.hpp"

namespace dodiff::test {
namespace {

using In = const SDVariables&;
using List = std::vector<std::int64_t>;

void addMatrixRows(std::vector<Row>& rows) {
  rows.push_back({"matmul", numeric, [](In x) { return matmul(x[0], x[1]); },
                  shaped({{{3}, {3}},
                          {{3}, {2, 3, 4}},
                          {{2, 4, 3}, {3}},
                          {{1, 1}, {1, 1}},
                          {{0, 3}, {3, 2}},
                          {{2, 0}, {0, 3}},
                          {{2, 3}, {3, 0}},
                          {{7, 3}, {3, 9}},
                          {{2, 3, 4}, {4, 2}},
                          {{2, 1, 2, 3}, {3, 3, 2}},
                          {{2, 3}, {0, 3, 2}},
                          {{13, 150}, {150, 37}}})});
  for (const bool adjointA : {false, true}) {
    for (const bool adjointB : {false, true}) {
      const auto factors = [=](std::int64_t batch, std::int64_t m, std::int64_t k, std::int64_t n) {
        return std::vector{adjointA ? Shape{batch, k, m} : Shape{batch, m, k},
                           adjointB ? Shape{n, k} : Shape{k, n}};
      };
      rows.push_back({"matmul", differentiable,
                      registered("matmul", {{"adjointA", adjointA}, {"adjointB", adjointB}}),
                      shaped({factors(2, 3, 4, 2), factors(1, 131, 140, 150)})});

      const auto product = [=](std::int64_t entries, std::int64_t width, DataType indexType) {
        const std::int64_t inner = adjointA ? 5 : 6;
        return Samples{Sample::indices({entries, 2}, 5, indexType),
                       {{entries}},
                       adjointB ? Shape{width, inner} : Shape{inner, width}};
      };
      rows.push_back(
          {"sparse_tensor_dense_matmul",
           differentiable,
           [=](In x) { return sparseTensorDenseMatMul(x[0], x[1], {5, 6}, x[2], {adjointA, adjointB}); },
           {product(0, 2, DataType::Int64), product(3, 0, DataType::Int64), product(1, 1, DataType::Int32),
            product(12, 3, DataType::Int64), product(400, 127, DataType::Int32)}});
    }
  }
  rows.push_back({"sampled_dense_matmul",
                  differentiable,
                  registered("sampled_dense_matmul", {{"shape", List{3, 4}}}),
                  {{Sample::indices({7, 2}, 3, DataType::Int64), {{3, 9}}, {{4, 9}}},
                   {Sample::indices({0, 2}, 3, DataType::Int32), {{3, 1}}, {{4, 1}}}}});
}

void addNetworkRows(std::vector<Row>& rows) {
  const auto logits = each({{}, {1}, {0, 3}, {3, 0}, {3, 11}, {2, 3, 2}, {701, 10}, {3, 2501}});
  for (const int axis : {-1, 0}) {
    rows.push_back({"softmax", floating, [=](In x) { return softmax(x[0], axis); }, logits});
    rows.push_back({"log_softmax", floating, [=](In x) { return logSoftmax(x[0], axis); }, logits});
  }
  const auto labels = [](const Shape& shape, DataType type) { return Sample::indices(shape, 3, type); };
  rows.insert(
      rows.end(),
      {
          {"biasadd", numeric, [](In x) { return biasAdd(x[0], x[1]); },
           shaped({{{1}, {1}}, {{0, 3}, {3}}, {{3, 0}, {0}}, {{2, 3, 5}, {5}}, {{3301, 11}, {11}}})},
          {"biasadd", numeric, [](In x) { return biasAdd(x[0], x[1], {DataFormat::NCHW}); },
           shaped({{{2, 3}, {3}}, {{2, 3, 0}, {3}}, {{2, 3, 2, 2}, {3}}, {{5, 7, 31, 31}, {7}}})},
          {"pick_labeled",
           floating,
           [](In x) { return sparseSoftmaxCrossEntropy(x[0], x[1]); },
           {{{{3}}, labels({}, DataType::Int32)},
            {{{5, 3}}, labels({5}, DataType::UInt8)},
            {{{2, 3, 4}}, labels({2, 3}, DataType::Int64)}}},
          {"class_numbers",
           floating,
           [](In x) {
             const SDVariable weights = cast(x[1] < 3, x[0].dataType());
             return sparseSoftmaxCrossEntropy(x[0], x[1], {weights});
           },
           {{{{9, 3}}, Sample::indices({9}, 6, DataType::Int32)},
            {{{2, 3, 3}}, Sample::indices({2, 3}, 6, DataType::UInt8)}}},
          {"place_labeled",
           floating,
           registered("place_labeled"),
           {{{{5}}, labels({5}, DataType::Int8), {{5, 3}}}, {{{0}}, labels({0}, DataType::Int64), {{0, 3}}}}},
          {"softmaxCrossEntropy()", floating, [](In x) { return softmaxCrossEntropy(x[0], x[1]); },
           shaped({{{3}, {3}}, {{4, 5}, {4, 5}}})},
      });
}

void addPoolingRows(std::vector<Row>& rows) {
  const Sample bound = Sample::indices({}, 9, DataType::Float32);
  const auto add = [&](const std::vector<int>& ksize, const std::vector<int>& strides, Padding padding,
                       const std::vector<Shape>& shapes) {
    Row row{"quantized_max_pool",
            bytes,
            [=](In x) { return quantizedMaxPool(x[0], x[1], x[2], ksize, strides, padding).output; },
            {}};
    for (const Shape& shape : shapes) row.cases.push_back({shape, bound, bound});
    rows.push_back(row);
  };
  add({1, 3, 2, 1}, {1, 2, 3, 1}, Padding::Same,
      {{0, 2, 2, 1}, {1, 0, 2, 1}, {1, 1, 1, 1}, {2, 5, 7, 3}, {3, 20, 21, 77}});
  add({1, 2, 3, 1}, {1, 1, 2, 1}, Padding::Valid, {{1, 2, 3, 0}, {2, 5, 7, 64}});
  add({1, 1, 1, 3}, {1, 1, 1, 3}, Padding::Valid, {{1, 2, 2, 0}, {2, 3, 2, 39}});
}

}  // namespace

std::vector<Row> structuredRows() {
  std::vector<Row> rows;
  addMatrixRows(rows);
  addNetworkRows(rows);
  addPoolingRows(rows);
  return rows;
}

}  // namespace dodiff::test
