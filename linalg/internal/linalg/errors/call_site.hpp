// Putting "file:line: function: " before an error's message.
#pragma once

#include <source_location>
#include <string>
#include <string_view>

#include "dodiff/linalg/error.hpp"

namespace dodiff::detail {

/// A call of the public API. An unknown location has line 0.
struct CallSite {
  std::string_view function;
  std::source_location location = {};
};

/// Such as "train.cpp:41" and " at train.cpp:41"; empty if the location is unknown.
std::string lineOf(const std::source_location& location);
std::string atLine(const std::source_location& location);

/// What to do with an error that already names a call.
enum class Inner {
  Replace,  // that call was the library's own
  Keep,     // that call was the user's, and is nearer to the mistake
};

/// Rethrows the Error being handled, naming `site`. A lack of memory becomes one. An exception of any other
/// class, a user's own included, goes on unchanged.
[[noreturn]] void rethrowAt(const CallSite& site, const std::exception& error, Inner inner);

template <class Body>
decltype(auto) located(const CallSite& site, const Body& body, Inner inner = Inner::Replace) {
  try {
    return body();
  } catch (const std::exception& error) {
    rethrowAt(site, error, inner);
  }
}

}  // namespace dodiff::detail
