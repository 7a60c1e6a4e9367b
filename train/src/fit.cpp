#include "dodiff/train/fit.hpp"

#include "autodiff/build.hpp"
#include "trainer.hpp"

namespace dodiff {

using namespace detail;

History fit(SameDiff& sd, const DataSet& data, const TrainingConfig& config, std::source_location location) {
  const CallSite site{"fit", location};
  const auto trainer =
      build(site, Access::graph(sd), [&] { return std::make_unique<Trainer>(sd, data, config); });
  return located(site, [&] { return trainer->run(); }, Inner::Keep);
}

}  // namespace dodiff
