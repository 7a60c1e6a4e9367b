#include "op_table/table.hpp"

#include <cmath>

namespace dodiff::test {

Sample Sample::indices(const Shape& shape, std::int64_t limit, DataType type) {
  Sample sample(shape, Domain::Index);
  sample.limit = limit;
  sample.type = type;
  return sample;
}

NDArray Sample::draw(DataType rowType, std::uint64_t seed) const {
  const DataType drawn = type.value_or(rowType);
  if (domain == Domain::Index) return randomIntegers(shape, limit, seed, drawn);
  if (drawn == DataType::Bool) return randomIntegers(shape, 2, seed, drawn);
  if (drawn >= DataType::Complex64) return NDArray::normal(shape, 1, seed, drawn);

  const bool whole = drawn < DataType::Float32;
  NDArray array = NDArray::normal(shape, whole ? 25 : 1, seed, DataType::Float64);
  for (double& value : array.values<double>()) {
    if (domain == Domain::Unit) value = 0.9 * std::tanh(value);
    if (domain == Domain::Positive) value = std::abs(value) + (whole ? 1 : 0.5);
  }
  return array.castTo(drawn);
}

DataTypes operator+(DataTypes a, const DataTypes& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

std::vector<Samples> shaped(const std::vector<std::vector<Shape>>& cases) {
  std::vector<Samples> samples;
  samples.reserve(cases.size());
  for (const std::vector<Shape>& shapes : cases) samples.emplace_back(shapes.begin(), shapes.end());
  return samples;
}

std::vector<Samples> each(const std::vector<Shape>& shapes) {
  std::vector<Samples> samples;
  samples.reserve(shapes.size());
  for (const Shape& shape : shapes) samples.push_back({shape});
  return samples;
}

Build registered(const std::string& opName, const Attributes& attributes) {
  return [=](const SDVariables& inputs) {
    return inputs[0]
        .sameDiff()
        .addOp(builtInOps().find(opName)->factory(inputs, attributes))
        .outputVariable();
  };
}

SDVariable jacobianByLoop(const SDVariable& y, const SDVariable& x) {
  const auto step = [&](const SDVariables&, const SDVariables& row) {
    return Scanned{{}, {vjp(y, x, row[0])}};
  };
  return reshapeLike(scan({}, {registered("basis")({y})}, step).outputs[0],
                     registered("joined_shape")({y, x}));
}

std::vector<Row> allRows() {
  std::vector<Row> rows;
  for (const auto& some : {elementwiseRows(), structuredRows(), matrixRows(), networkRows(), imageRows(),
                           shapeRows(), reductionRows(), regionRows(), solverRows()})
    rows.insert(rows.end(), some.begin(), some.end());
  return rows;
}

Instance::Instance(const Row& row, DataType type, const Samples& samples, Leaves leaves) {
  for (const Sample& sample : samples) {
    const NDArray array = sample.draw(type, 17 * inputs.size() + 1);
    const std::string name = "input" + std::to_string(inputs.size());
    if (leaves == Leaves::Constants) {
      inputs.push_back(sd.constant(array));
      continue;
    }
    const Shape unknown = std::vector<std::int64_t>(array.shape().rank(), -1);
    inputs.push_back(
        sd.placeHolder(name, array.dataType(), leaves == Leaves::KnownSizes ? array.shape() : unknown));
    feeds[name] = array;
  }
  result = row.build(inputs);
}

SDVariables Instance::resultAndGradients() {
  SDVariables outputs = {result};
  if (!isDifferentiable(result)) return outputs;
  const SDVariable upstream =
      sd.constant(NDArray::normal(evaluateReference({result}, feeds)[0].shape(), 1, 5, result.dataType()));
  for (const SDVariable& input : inputs) {
    if (isDifferentiable(input)) outputs.push_back(vjp(result, input, upstream));
  }
  return outputs;
}

}  // namespace dodiff::test
