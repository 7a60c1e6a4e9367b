#include "dodiff/arrays/compute.hpp"

#include "dodiff/autodiff/same_diff.hpp"

#include "array_call.hpp"
#include "autodiff/graph.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff {

NDArray computeOnAll(const std::function<SDVariable(const SDVariables&)>& f,
                     const std::vector<NDArray>& arrays) {
  if (!f || arrays.empty()) detail::fail("compute: it needs a function, and at least one array");
  SameDiff sd;
  SDVariables variables;
  Arrays feeds;
  for (const NDArray& array : arrays) {
    const std::string name = detail::nameOfArray(variables.size());
    variables.push_back(sd.placeHolder(name, array.dataType(), array.shape(), {}));
    feeds.emplace(name, array);
  }
  const SDVariable result = f(variables);
  detail::located({"compute"}, [&] { detail::Access::graph(sd).member(result); });
  return result.eval(feeds);
}

}  // namespace dodiff
