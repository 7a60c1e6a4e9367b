#include "batches/batch_loader.hpp"

#include "train/meetings.hpp"

namespace dodiff::detail {
namespace {

Arrays copyOf(Arrays arrays) {
  for (auto& [name, array] : arrays) array = array.dup();
  return arrays;
}

}  // namespace

std::vector<Arrays> BatchLoader::copiesOf(std::int64_t batch, std::uint64_t seed) {
  std::vector<Arrays> copies;
  for (const BatchPart& part : batches_.partsOf(batch))
    copies.push_back(copyOf(batches_.read(batch, seed, part)));
  return copies;
}

void BatchLoader::load(std::int64_t batch, const Seeds& seedOf) {
  batch_ = batch;
  seed_ = seedOf(batch);
  parts_ = batches_.partsOf(batch);
  isIdle_ = parts_.empty();
  held_.clear();
  firstHeld_ = 0;
  const DataSource* source = batches_.usersSource();
  const bool readsAhead = source != nullptr && source->readsAhead();
  if (next_.valid()) {
    held_ = next_.get();
  } else if (readsAhead) {
    held_ = copiesOf(batch, seed_);
  }
  if (readsAhead && batch + 1 < batches_.count())
    next_ = std::async(std::launch::async, &BatchLoader::copiesOf, this, batch + 1, seedOf(batch + 1));

  if (ranks_ == nullptr || examples() >= ranks_->size()) return;
  const std::vector<Arrays> lent =
      gatherArrays(*ranks_, {"share a short batch"}, ranks_->rank() == 0 ? arraysOf(0) : Arrays());
  if (!isIdle_) return;
  parts_ = {{0, 1}};
  held_ = {lent.front()};
}

void BatchLoader::settle() const {
  if (next_.valid()) next_.wait();
}

void BatchLoader::keepParts() {
  if (batches_.usersSource() == nullptr || held_.size() == parts_.size()) return;
  std::vector<Arrays> copies;
  for (std::size_t part = 0; part < parts_.size(); ++part) copies.push_back(copyOf(arraysOf(part)));
  held_ = std::move(copies);
  firstHeld_ = 0;
}

const Arrays& BatchLoader::arraysOf(std::size_t part) {
  if (part < firstHeld_ || part >= firstHeld_ + held_.size()) {
    held_.clear();
    held_.push_back(batches_.read(batch_, seed_, parts_[part]));
    firstHeld_ = part;
  }
  return held_[part - firstHeld_];
}

}  // namespace dodiff::detail
