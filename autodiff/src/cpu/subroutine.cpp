#include "cpu/subroutine.hpp"

#include <unordered_map>

#include "autodiff/nesting.hpp"
#include "linalg/array/array_access.hpp"

namespace dodiff::detail {

Subroutine::Subroutine(Body body, const Surroundings& surroundings)
    : role_(body.role), feeds_(body.parameters.size()) {
  requireStackForBody();
  routine_ = std::make_shared<const Routine>(std::move(body.program), surroundings);
  std::unordered_map<const Variable*, std::size_t> places;
  for (std::size_t i = 0; i < body.parameters.size(); ++i) places.emplace(body.parameters[i], i);
  for (std::size_t feed = 0; feed < routine_->feeds().size(); ++feed) {
    body.parameters.empty() ? feeds_.emplace_back(feed)
                            : feeds_[places.at(routine_->feeds()[feed].variable)] = feed;
  }
  for (const Routine::Output& output : routine_->outputs())
    resultBytes_.push_back(byteCount(output.type.shape, output.type.dataType));
}

const Routine::Feed* Subroutine::feedOf(std::size_t parameter) const {
  const auto& feed = feeds_[parameter];
  return feed ? &routine_->feeds()[*feed] : nullptr;
}

void Subroutine::bind(void* frame, std::size_t parameter, const void* data) const {
  if (const auto& feed = feeds_[parameter]) routine_->bind(frame, *feed, data);
}

void Subroutine::copyResult(void* frame, std::size_t index, void* to) const {
  if (const void* from = result(frame, index); from != to) copyBytes(from, resultBytes_[index], to);
}

}  // namespace dodiff::detail
