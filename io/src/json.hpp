// JSON, with its faults as Errors.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

using Json = nlohmann::json;

/// Throws on nesting deeper than any of our formats has, which would take much memory.
Json parseJson(std::string_view text);

/// Throws on text in it that is not UTF-8.
std::string jsonText(const Json& json);

/// Unlike get, these throw on a fraction, and on what is beyond an Int64.
std::int64_t integerIn(const Json& json);
std::vector<std::int64_t> integersIn(const Json& json);

/// Runs `body`, for which JSON that does not parse, a missing key or a wrong type is damage to `what`.
template <class Body>
auto readingJson(std::string_view what, const Body& body) {
  try {
    return body();
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail("{} is damaged: {}", what, message.substr(message.find("] ") + 2, 200));
  }
}

}  // namespace dodiff::detail
