// JSON tells an integer from a float by its point. It has no NaN or infinity, so those are {"float": "inf"}.
#pragma once

#include <cmath>

#include "dodiff/autodiff/differential_function.hpp"

#include "json.hpp"
#include "text.hpp"

namespace dodiff::detail {

inline Json toJson(const Attribute& attribute) {
  if (const double* number = std::get_if<double>(&attribute); number != nullptr && !std::isfinite(*number))
    return {{"float", fmt::format("{}", *number)}};
  return std::visit([](const auto& value) { return Json(value); }, attribute);
}

inline Attribute attributeIn(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_array()) return integersIn(json);
  if (json.is_number_float()) return json.get<double>();
  if (!json.is_object()) return integerIn(json);
  const auto number = parse<double>(json.at("float").get_ref<const std::string&>());
  if (!number) fail("it is damaged: {:.60} is no number", json.dump());
  return *number;
}

}  // namespace dodiff::detail
