#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// `hash`, extended by some bytes. Files hold such hashes, so it is the same on every build.
std::uint64_t hashed(std::uint64_t hash, std::string_view bytes);

/// Hashes of how variables are computed: of the ops and their attributes, the values of constants, and the
/// names of other leaves. An expression has the same one when it is built again, or saved and loaded. The
/// graph must be locked.
class Fingerprints {
 public:
  enum class Constants { ByValue, ByType };

  explicit Fingerprints(Constants constants = Constants::ByValue) : constants_(constants) {}

  std::uint64_t of(const Variable* variable);

 private:
  std::uint64_t known(const Variable* variable);
  std::uint64_t ofLeaf(const Variable& leaf) const;
  std::uint64_t ofNode(const Node& node);

  Constants constants_;
  std::unordered_map<const Variable*, std::uint64_t> hashes_;
};

/// Whether an attribute of an op that holds a region, or of a custom gradient, lists variables by their
/// places.
inline bool listsVariables(std::string_view attribute) {
  return attribute == "parameters" || attribute == "results" || attribute == "otherResults" ||
         attribute == "condition";
}

}  // namespace dodiff::detail
