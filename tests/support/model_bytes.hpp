#pragma once

#include <string>

#include <dodiff/dodiff.hpp>

namespace dodiff::test {

/// A model file of any lines and any real arrays, with the checksum of docs/files.md. `complex` is the
/// list of those that are pairs.
std::string modelBytes(const std::string& graph, const Arrays& arrays = {}, const std::string& version = "1",
                       const std::string& complex = "");

}  // namespace dodiff::test
