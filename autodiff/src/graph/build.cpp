#include "autodiff/build.hpp"

#include <string>
#include <typeinfo>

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
  const std::string_view path = site.location.file_name();
  return fmt::format("{}:{}: {}: ", path.substr(path.rfind('/') + 1), site.location.line(), site.function);
}

}  // namespace

void rethrowAt(const CallSite& site, const Error& error) {
  if (const auto* inner = dynamic_cast<const LocatedError*>(&error)) {
    throw LocatedError(prefixFor(site), inner->reason());
  }
  if (typeid(error) == typeid(Error)) throw LocatedError(prefixFor(site), error.what());
  throw;
}

SDVariable addNode(std::unique_ptr<DifferentialFunction> op) {
  Graph& graph = graphOf(op->arg());
  const auto lock = graph.lock();
  return Access::handle(*graph.addNode(std::move(op)).outputs.front());
}

SDVariable scalarLike(const SDVariable& beside, const Scalar& number) {
  Graph& graph = graphOf(beside);
  const auto lock = graph.lock();
  return graph.addConstant(number.toArray(beside.dataType()));
}

}  // namespace dodiff::detail
