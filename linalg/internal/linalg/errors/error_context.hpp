// Saying what was under way, such as a file or a batch, before an error's message.
#pragma once

#include <string>

#include "dodiff/linalg/error.hpp"

namespace dodiff::detail {

/// Rethrows the Error being handled as "context: message", or with no context as it is. As with rethrowAt, a
/// lack of memory becomes one.
[[noreturn]] void rethrowWithin(const std::string& context, const std::exception& error);

/// Rethrows the Error being handled if it is for lack of memory or of stack. Call it wherever an error is
/// taken to say something of the values or the ops, and another way is tried.
void rethrowIfOutOfRoom(const Error& error);

/// `context` is a function, called only on an error.
template <class Context, class Body>
decltype(auto) during(const Context& context, const Body& body) {
  try {
    return body();
  } catch (const std::exception& error) {
    rethrowWithin(context(), error);
  }
}

/// For a public function that has no context to add.
template <class Body>
decltype(auto) reportingLackOfMemory(const Body& body) {
  return during([] { return ""; }, body);
}

}  // namespace dodiff::detail
