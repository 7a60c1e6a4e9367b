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

NDArray Model::normal(const Shape& shape, double stddev) {
  return next(NDArray::normal(shape, stddev, inputs_));
}

NDArray Model::integers(const Shape& shape, std::int64_t limit, DataType type) {
  std::mt19937_64 engine(inputs_);
  NDArray array = NDArray::zeros(shape, DataType::Int64);
  for (std::int64_t& value : array.values<std::int64_t>())
    value = static_cast<std::int64_t>(engine() % limit);
  return next(array.castTo(type));
}

SDVariable Model::feed(const NDArray& array) {
  const std::string name = "feed" + std::to_string(names_++);
  feeds_[name] = array;
  return graph_.placeHolder(name, array.dataType(), array.shape());
}

SDVariable Model::var(const NDArray& initial) {
  return graph_.var("weights" + std::to_string(names_++), initial);
}

Plan Model::forward(const SDVariable& result) {
  return graph_.compile({.feeds = feeds_, .outputs = {result}});
}

Plan Model::trainingStep(const SDVariable& loss) {
  return graph_.compile(
      {.feeds = feeds_, .outputs = {loss}, .updates = minimize(loss, Adam{}), .training = true});
}

}  // namespace bench
