#include "workload.hpp"

#include <random>

namespace bench {

using namespace dodiff;

Model Model::withEmptyGraph() const {
  Model model(folder_);
  model.inputs_ = inputs_;
  return model;
}

NDArray Model::next(const std::function<NDArray(std::uint64_t seed)>& draw) {
  const std::size_t index = inputsUsed_++;
  if (index < inputs_.size()) return inputs_[index];
  const NDArray random = draw(index);
  if (folder_.empty()) return inputs_.emplace_back(random);
  const auto file = folder_ / ("input" + std::to_string(index));
  const NDArray given = loadIdx(file);
  if (given.shape() != random.shape()) throw Error(file.string() + " has another shape than ours");
  return inputs_.emplace_back(given.castTo(random.dataType()));
}

NDArray Model::normal(const Shape& shape, double stddev, DataType type) {
  return next([&](std::uint64_t seed) { return NDArray::normal(shape, stddev, seed, type); });
}

NDArray Model::integers(const Shape& shape, std::int64_t limit, DataType type) {
  return next([&](std::uint64_t seed) {
    std::mt19937_64 engine(seed);
    NDArray array = NDArray::zeros(shape, DataType::Int64);
    for (std::int64_t& value : array.values<std::int64_t>())
      value = static_cast<std::int64_t>(engine() % limit);
    return array.castTo(type);
  });
}

NDArray Model::places(std::int64_t entries, std::int64_t rows, std::int64_t columns) {
  return next([&](std::uint64_t seed) {
    std::mt19937_64 engine(seed);
    std::vector<std::int64_t> indices;
    for (std::int64_t i = 0; i < 2 * entries; ++i)
      indices.push_back(static_cast<std::int64_t>(engine() % (i % 2 == 0 ? rows : columns)));
    return NDArray::of({entries, 2}, indices);
  });
}

SDVariable Model::openFeed(const NDArray& array) {
  std::vector<std::int64_t> sizes = array.shape().toVector();
  sizes.front() = -1;
  return feed(array, sizes);
}

SDVariable Model::feed(const NDArray& array, const Shape& shape) {
  const std::string name = "feed" + std::to_string(names_++);
  feeds_[name] = array;
  return graph_.placeHolder(name, array.dataType(), shape);
}

SDVariable Model::var(const NDArray& initial) {
  return graph_.var("weights" + std::to_string(names_++), initial);
}

SDVariable Model::state(const NDArray& initial) {
  return graph_.state("state" + std::to_string(names_++), initial);
}

Plan Model::forward(const SDVariables& results) {
  return graph_.compile({.feeds = feeds_, .outputs = results});
}

Plan Model::withGradients(const SDVariable& value, const SDVariables& variables) {
  SDVariables outputs = gradients(value, variables);
  outputs.insert(outputs.begin(), value);
  return graph_.compile({.feeds = feeds_, .outputs = outputs});
}

Plan Model::updating(const std::vector<Update>& updates, const SDVariables& outputs) {
  return graph_.compile({.feeds = feeds_, .outputs = outputs, .updates = updates});
}

Plan Model::trainingStep(const SDVariable& loss) { return updating(minimize(loss, Adam{}), {loss}); }

Plan Model::updatesAlone(const SDVariable& loss) { return updating(minimize(loss, Adam{})); }

}  // namespace bench
