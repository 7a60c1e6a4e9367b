#include "workload.hpp"

#include <random>

namespace bench {

using namespace dodiff;

NDArray Model::next(const NDArray& random) {
  const std::string file = "input" + std::to_string(inputs_++);
  if (folder_.empty()) return random;
  const NDArray given = loadIdx(folder_ / file);
  if (given.shape() != random.shape())
    throw Error((folder_ / file).string() + " has another shape than ours");
  return given.castTo(random.dataType());
}

NDArray Model::normal(const Shape& shape, double stddev, DataType type) {
  return next(NDArray::normal(shape, stddev, inputs_, type));
}

NDArray Model::integers(const Shape& shape, std::int64_t limit, DataType type) {
  std::mt19937_64 engine(inputs_);
  NDArray array = NDArray::zeros(shape, DataType::Int64);
  for (std::int64_t& value : array.values<std::int64_t>())
    value = static_cast<std::int64_t>(engine() % limit);
  return next(array.castTo(type));
}

NDArray Model::places(std::int64_t entries, std::int64_t rows, std::int64_t columns) {
  std::mt19937_64 engine(inputs_);
  std::vector<std::int64_t> indices;
  for (std::int64_t i = 0; i < 2 * entries; ++i)
    indices.push_back(static_cast<std::int64_t>(engine() % (i % 2 == 0 ? rows : columns)));
  return next(NDArray::of({entries, 2}, indices));
}

SDVariable Model::feed(const NDArray& array) {
  const std::string name = "feed" + std::to_string(names_++);
  feeds_[name] = array;
  return graph_.placeHolder(name, array.dataType(), array.shape());
}

SDVariable Model::var(const NDArray& initial) {
  return graph_.var("weights" + std::to_string(names_++), initial);
}

SDVariable Model::state(const NDArray& initial) {
  return graph_.state("state" + std::to_string(names_++), initial);
}

Plan Model::forward(const SDVariable& result) {
  return graph_.compile({.feeds = feeds_, .outputs = {result}});
}

Plan Model::withGradients(const SDVariable& value, const SDVariables& variables) {
  SDVariables outputs = gradients(value, variables);
  outputs.insert(outputs.begin(), value);
  return graph_.compile({.feeds = feeds_, .outputs = outputs});
}

Plan Model::trainingStep(const SDVariable& loss) {
  return graph_.compile(
      {.feeds = feeds_, .outputs = {loss}, .updates = minimize(loss, Adam{}), .training = true});
}

}  // namespace bench
