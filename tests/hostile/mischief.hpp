// Seeded random arguments for the public API: mostly plausible, and now and then absurd.
#pragma once

#include <random>

#include "support/support.hpp"

namespace dodiff::test {

class Mischief {
 public:
  explicit Mischief(std::uint64_t seed);

  std::size_t below(std::size_t count) { return engine_() % count; }
  bool chance(std::size_t percent) { return below(100) < percent; }
  template <class T>
  T oneOf(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }

  bool flag() { return chance(50); }
  int axis();
  int smallCount();
  std::int64_t size();
  double number();
  Axes axes();
  std::vector<int> counts();
  std::vector<std::int64_t> sizes();
  std::vector<PadWidth> pads();
  DataType type();
  std::string name();
  NDArray array();
  Attribute attribute();
  /// One of an enumeration's first so many values, or none of them.
  template <class Enum>
  Enum choice(std::size_t count) {
    return static_cast<Enum>(below(chance(5) ? count + 2 : count));
  }

  /// A variable of `sd`; or else an empty handle, one of `other`, or one whose graph is gone.
  SDVariable variable();
  /// Often the same as `like` in type, so that a call gets past its first check.
  SDVariable beside(const SDVariable& like);
  SDVariables variables();
  /// Arrays for the placeholders, nearly always of the right types and shapes.
  Arrays feeds();

  /// Offers the variables of `sd` that are quick to compute to later calls, those inside bodies too.
  void takeStock();

  SameDiff sd, other;

 private:
  NDArray filled(const Shape& shape, DataType dataType);

  std::mt19937_64 engine_;
  SDVariables stock_, strangers_;
  std::size_t seen_ = 0;
};

/// Whether all that it comes from has few elements, even if each open size is 3.
bool isQuick(const SDVariable& variable);

/// A call of a function that builds on a variable.
struct Misuse {
  template <std::invocable<Mischief&, const SDVariable&> Call>
  Misuse(Call given) : call(std::move(given)) {}

  std::function<void(Mischief&, const SDVariable& x)> call;
  bool isOneCall = true;  // so if it is refused, it has added nothing
};

/// Several calls, of which the first may succeed.
inline Misuse several(Misuse misuse) {
  misuse.isOneCall = false;
  return misuse;
}

std::vector<Misuse> opMisuses();
std::vector<Misuse> graphMisuses();

}  // namespace dodiff::test
