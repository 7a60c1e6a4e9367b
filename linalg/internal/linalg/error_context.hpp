// Saying what was under way, such as a file or a batch, before an error's message.
#pragma once

#include <string>

#include "dodiff/linalg/error.hpp"

namespace dodiff::detail {

/// Rethrows the Error being handled as "context: message". One of a user's own class goes on unchanged.
[[noreturn]] void rethrowWithin(const std::string& context, const Error& error);

/// `context` is a function, called only on an error.
template <class Context, class Body>
decltype(auto) during(const Context& context, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    rethrowWithin(context(), error);
  }
}

}  // namespace dodiff::detail
