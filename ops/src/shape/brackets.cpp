// x[...] on a variable.

#include <algorithm>
#include <vector>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "linalg/array/slicing.hpp"

namespace dodiff {

using namespace detail;

SDVariable SDVariable::operator[](Index index) const { return operator[]({index}); }

SDVariable SDVariable::operator[](std::initializer_list<Index> indices) const {
  const CallSite site = siteOf(indices);
  return build(site.function, {*this, site.location}, [&] {
    const Shape whole = shape();
    const std::string subject = toText(Input(*this));
    requireAxesFor(subject, whole, indices.size());
    std::vector<Slice> slices;
    for (const Index& index : indices) {
      const auto axis = static_cast<int>(slices.size());
      if (index.slice() != nullptr || whole[axis] == unknownSize) {
        slices.push_back(index.slice() != nullptr ? *index.slice() : Slice{});
      } else {
        const std::int64_t place = checkedPlace(subject, whole, axis, *index.place());
        slices.push_back({place, place + 1});
      }
    }
    const auto takesAll = [](const Slice& slice) { return !slice.begin && !slice.end && slice.step == 1; };
    SDVariable part = std::ranges::all_of(slices, takesAll) ? *this : stridedSlice(*this, slices);
    for (auto axis = static_cast<int>(indices.size()); axis-- > 0;) {
      const std::int64_t* place = indices.begin()[axis].place();
      if (place == nullptr) continue;
      // On an open axis, a gather checks the place, which a slice would cut to the end.
      part = whole[axis] == unknownSize ? gather(part, NDArray::scalar(*place), axis) : squeeze(part, axis);
    }
    return part.isSame(*this) ? identityOf(part) : part;
  });
}

SDVariable SDVariable::operator[](const Companion& indices) const {
  return build("operator[]", {*this, indices.variable().location()}, [&] { return gather(*this, indices); });
}

}  // namespace dodiff
