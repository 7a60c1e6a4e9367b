#include "linalg/call_site.hpp"

#include <string>
#include <typeinfo>

#include "linalg/error_context.hpp"
#include "linalg/fail.hpp"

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

}  // namespace

std::string lineOf(const std::source_location& location) {
  if (location.line() == 0) return {};
  const std::string_view path = location.file_name();
  return fmt::format("{}:{}", path.substr(path.rfind('/') + 1), location.line());
}

std::string atLine(const std::source_location& location) {
  return location.line() == 0 ? "" : " at " + lineOf(location);
}

void rethrowAt(const CallSite& site, const Error& error, Inner inner) {
  const auto* named = dynamic_cast<const LocatedError*>(&error);
  if (named != nullptr && inner == Inner::Replace) {
    throw LocatedError(prefixFor(site), named->reason());
  }
  if (typeid(error) == typeid(Error)) throw LocatedError(prefixFor(site), error.what());
  throw;
}

void rethrowWithin(const std::string& context, const Error& error) {
  if (typeid(error) == typeid(Error) || typeid(error) == typeid(LocatedError))
    fail("{}: {}", context, error.what());
  throw;
}

}  // namespace dodiff::detail
