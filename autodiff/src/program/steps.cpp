#include "program/steps.hpp"

namespace dodiff::detail {

std::shared_ptr<Step> stepOf(Step::Work work, std::vector<Body> bodies) {
  return std::make_shared<Step>(Step{std::move(work), std::move(bodies)});
}

std::shared_ptr<Step> stepOf(ArrayStep work) { return stepOf(std::move(work), {}); }

}  // namespace dodiff::detail
