// What the fuzzers share. Each gives its input to one reader, which may refuse it with an Error and nothing
// else.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include <dodiff/dodiff.hpp>

namespace dodiff::test {

/// The work of one fuzzer.
void fuzz(const std::string& input);

/// A file of this content, until the next call with that name.
std::filesystem::path scratchFile(const std::string& name, const std::string& content);

/// Runs `action`, and passes over an Error.
void mayRefuse(const std::function<void()>& action);

/// Does with a graph what a user would: prints it and, if it is small, runs it and its gradients.
void exercise(SameDiff& sd, const SDVariables& outputs);

}  // namespace dodiff::test

using namespace dodiff;
using namespace dodiff::test;
