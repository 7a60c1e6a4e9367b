#include "linalg/errors/call_site.hpp"

#include <optional>
#include <string>
#include <typeinfo>

#include "linalg/errors/error_context.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

class LocatedError : public Error {
 public:
  LocatedError(const std::string& prefix, std::string_view reason)
      : Error(prefix + std::string(reason)), prefixLength_(prefix.size()) {}

  std::string_view reason() const { return what() + prefixLength_; }

 private:
  std::size_t prefixLength_;
};

std::string prefixFor(const CallSite& site) {
  if (site.location.line() == 0) return fmt::format("{}: ", site.function);
  return fmt::format("{}: {}: ", lineOf(site.location), site.function);
}

/// What the library's own exception says; nothing for any other.
std::optional<std::string_view> messageOf(const std::exception& error) {
  if (typeid(error) == typeid(Error) || typeid(error) == typeid(LocatedError)) return error.what();
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr || typeid(error) == typeid(std::length_error))
    return "out of memory";
  return std::nullopt;
}

}  // namespace

std::string lineOf(const std::source_location& location) {
  if (location.line() == 0) return {};
  const std::string_view path = location.file_name();
  return fmt::format("{}:{}", path.substr(path.rfind('/') + 1), location.line());
}

std::string atLine(const std::source_location& location) {
  return location.line() == 0 ? "" : " at " + lineOf(location);
}

void rethrowAt(const CallSite& site, const std::exception& error, Inner inner) {
  const auto* named = dynamic_cast<const LocatedError*>(&error);
  const auto message = messageOf(error);
  if (!message || (named != nullptr && inner == Inner::Keep)) throw;
  throw LocatedError(prefixFor(site), named != nullptr ? named->reason() : *message);
}

void rethrowIfOutOfRoom(const Error& error) {
  // An error keeps its words, but not its class, as callers add their context to it.
  const std::string_view message = error.what();
  if (message.find("out of memory") != std::string_view::npos ||
      message.find("nest too deep") != std::string_view::npos)
    throw;
}

void rethrowWithin(const std::string& context, const std::exception& error) {
  const auto message = messageOf(error);
  if (!message || (context.empty() && typeid(error) == typeid(LocatedError))) throw;
  fail("{}{}{}", context, context.empty() ? "" : ": ", *message);
}

}  // namespace dodiff::detail
