#include "primitives/nudge.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "autodiff/dependence.hpp"
#include "autodiff/prepared_op.hpp"
#include "autodiff/program/c_code.hpp"
#include "linalg/array/mix_bits.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

/// Moves 0 up and any other value toward 0, which is into the range of each op that has a singular point. The
/// distance is enough to survive being added to 1. It differs by `key`, so that no two cancel. An infinity
/// comes in to between 2 and 4, where no function has gone flat.
template <class T>
T moved(T value, std::uint64_t key) {
  using Real = RealOf<T>;
  const Real share = 1 + static_cast<Real>(mixBits(key) % 4096) / 4096;
  if (std::isinf(std::real(value))) return std::copysign(2 * share, std::real(value));
  const Real step = share * std::sqrt(std::numeric_limits<Real>::epsilon()) / 8;
  return value == T{0} ? T{step} : value * (1 - step);
}

constexpr const char* nudgeInC = R"(
for (ptrdiff_t i = 0; i < count; ++i) {
  const $T x = in0[i];
  out0[i] = x;
  if (i < first || i >= end || in1[i] != 0) continue;
  const $T share = 1 + ($T)(@mix_bits($salt + (uint64_t)i) % 4096) / 4096;
  const $T step = share * sqrt$f($EPSILON) / 8;
  out0[i] = isinf(x) ? copysign$f(2 * share, x) : x == 0 ? step : x * (1 - step);
})";

class Nudge final : public PreparedOp<Nudge> {
 public:
  static constexpr std::string_view name = "nudge";
  static constexpr int arity = 2;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input x(*this, inputs, 0);
    const Input gap(*this, inputs, 1, "gap");
    x.requireType(types::differentiable);
    gap.requireSameTypeAs(x);
    gap.requireShape(x.shape);
    return {x.type()};
  }

  SDVariables doDiff(const SDVariables& gradients) const override { return {gradientAt(gradients, 0), {}}; }

  /// The elements outside the start row.
  std::pair<std::int64_t, std::int64_t> rangeIn(const Shape& shape) const {
    const std::int64_t count = shape.elementCount();
    const std::int64_t row = count == 0 || shape.rank() == 0 ? 0 : count / shape[0];
    return {start_ > 0 ? row : 0, start_ < 0 ? count - row : count};
  }

 private:
  Kernel prepareKernel(const KernelRequest& request) const override {
    const Shape& shape = request.inputs[0].shape;
    return dispatch<types::differentiable>(request.inputs[0].dataType, [&]<class T>() {
      const auto run = [count = shape.elementCount(), range = rangeIn(shape),
                        salt = mixBits(salt_)](const Buffers& buffers) {
        for (std::int64_t i = 0; i < count; ++i) {
          const T value = buffers.input<T>(0)[i];
          const bool moves = i >= range.first && i < range.second && buffers.input<T>(1)[i] == T{0};
          buffers.output<T>()[i] = moves ? moved(value, salt + i) : value;
        }
      };
      const auto inC = [this, shape] {
        const auto [first, end] = rangeIn(shape);
        return CCode{.type = dataTypeOf<T>(),
                     .text = nudgeInC,
                     .sizes = {{"count", shape.elementCount()}, {"first", first}, {"end", end}},
                     .words = {{"salt", fmt::format("UINT64_C({})", mixBits(salt_))}}};
      };
      return Kernel{.run = run, .dependence = &Dependence::elementByElement, .inC = inC};
    });
  }

  std::int64_t start_ = attribute<std::int64_t>("start");
  std::int64_t salt_ = attribute<std::int64_t>("stream");
};

}  // namespace

SDVariable nudged(const SDVariable& x, const SDVariable& gap, StartRow start) {
  return addNode<Nudge>({x, gap}, {{"start", static_cast<std::int64_t>(start)},
                                   {"stream", static_cast<std::int64_t>(Access::variable(x).id)}});
}

bool isNudge(const Node& node) { return dynamic_cast<const Nudge*>(node.op.get()) != nullptr; }

std::pair<std::int64_t, std::int64_t> nudgedRange(const Node& nudge, const Shape& shape) {
  return static_cast<const Nudge&>(*nudge.op).rangeIn(shape);
}

GapSearch::GapSearch(const Node& nudge, const TensorType& gap)
    : range_(nudgedRange(nudge, gap.shape)),
      rows_(gap.shape.rank() == 0 || range_.second == 0 ? INT64_MIN : gap.shape[0]),
      rowSize_(rows_ <= 0 ? 0 : gap.shape.elementCount() / rows_),
      hasZero_(dispatch<types::differentiable>(gap.dataType, []<class T>() {
        return +[](const void* data, std::int64_t begin, std::int64_t end) {
          return std::count(static_cast<const T*>(data) + begin, static_cast<const T*>(data) + end, T{0}) !=
                 0;
        };
      })) {}

bool GapSearch::operator()(const void* gap, std::int64_t rows) const {
  const auto [begin, end] = range_;
  return hasZero_(gap, begin,
                  rows < rows_ ? std::max(begin, std::max<std::int64_t>(rows, 0) * rowSize_) : end);
}

void registerNudge(OpRegistry& registry) { registerOps<Nudge>(registry); }

}  // namespace dodiff::detail
