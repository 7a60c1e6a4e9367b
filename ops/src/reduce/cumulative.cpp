// Running sums and products, and the linear recurrence that the products' gradients are made of.

#include "dodiff/ops/reduce.hpp"

#include "autodiff/dependence.hpp"
#include "autodiff/prepared_op.hpp"
#include "autodiff/program/c_code.hpp"
#include "autodiff/rule_ops.hpp"
#include "ops/shape_ops.hpp"
#include "reduce/running_lines.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

std::function<void(Dependence&)> onEarlierElements(const AxisSplit& x, bool reverse) {
  return [=](Dependence& step) {
    for (std::int64_t line = 0; line < x.outer * x.inner; ++line) {
      SetId running = 0;
      for (std::int64_t i = 0; i < x.length; ++i) {
        const std::int64_t at =
            (line / x.inner * x.length + (reverse ? x.length - 1 - i : i)) * x.inner + line % x.inner;
        running =
            step.sets.join(running, step.sets.join(step.of(0, at), step.of(step.inputs.size() - 1, at)));
        step.results[0][at] = running;
      }
    }
  };
}

std::function<CCode()> runningInC(DataType type, const AxisSplit& x, bool reverse, int start,
                                  const char* next) {
  constexpr const char* text = R"(
for (ptrdiff_t block = 0; block < outer; ++block) {
  for (ptrdiff_t j = 0; j < inner; ++j) {
    $Total running = $start;
    for (ptrdiff_t i = 0; i < length; ++i) {
      const ptrdiff_t at = (block * length + $row) * inner + j;
      running = $next;
      out0[at] = ($T)running;
    }
  }
})";
  return [=] {
    return CCode{
        .type = type,
        .text = text,
        .sizes = {{"outer", x.outer}, {"length", x.length}, {"inner", x.inner}},
        .words = {
            {"start", std::to_string(start)}, {"row", reverse ? "length - 1 - i" : "i"}, {"next", next}}};
  };
}

/// `Op::next` takes the running value, which starts at `Op::start`, and an element of each argument.
/// `Op::nextInC` says the same in C.
template <class Op>
class Running : public PreparedOp<Op> {
 public:
  using PreparedOp<Op>::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const final {
    const Input x(*this, inputs, 0);
    const Input last(*this, inputs, Op::arity - 1);
    x.requireType(Op::types);
    x.axis(axis_);
    last.requireSameTypeAs(x);
    last.requireShape(x.shape);
    return {x.type()};
  }

 protected:
  template <class Other>
  SDVariable backward(const SDVariables& arguments) const {
    return addNode<Other>(arguments, {{"axis", axis_}, {"reverse", !reverse_}});
  }

  /// The gradient of y[i] = a[i] y[i - 1] + b[i] with respect to b, where a is the first argument.
  template <class Recurrence>
  SDVariable accumulated(const SDVariable& gradient) const {
    return backward<Recurrence>({conjIfComplex(shifted(this->arg(), axis_, !reverse_, 0)), gradient});
  }

  /// The conjugate of the running value that each step took.
  SDVariable previous() const {
    return conjIfComplex(shifted(this->outputVariable(), axis_, reverse_, Op::start));
  }

 private:
  SDVariables batched(const Batching& batching) const final { return batching.stackedAlike("axis"); }

  Kernel prepareKernel(const KernelRequest& request) const final {
    const AxisSplit x(request.inputs[0].shape, axis_);
    Kernel kernel = dispatch<Op::types>(request.inputs[0].dataType, [&]<class T>() {
      return Kernel{.run = RunningLines<Op, T>(x, reverse_), .dependence = onEarlierElements(x, reverse_)};
    });
    kernel.inC = runningInC(request.inputs[0].dataType, x, reverse_, Op::start, Op::nextInC);
    return kernel;
  }

  int axis_ = this->template attribute<int>("axis");
  bool reverse_ = this->template attribute<bool>("reverse");
};

class Cumsum final : public Running<Cumsum> {
 public:
  static constexpr std::string_view name = "cumsum";
  static constexpr int arity = 1;
  static constexpr TypeSet types = types::numeric;
  static constexpr int start = 0;
  using Running::Running;

  template <class T>
  static T next(T running, T x, T /*same*/) {
    return running + x;
  }
  static constexpr const char* nextInC = "running + ($Total)in0[at]";

  SDVariables doDiff(const SDVariables& gradients) const override { return {backward<Cumsum>(gradients)}; }
};

/// y[i] = a[i] y[i - 1] + b[i], where the product is chain's.
class Recurrence final : public Running<Recurrence> {
 public:
  static constexpr std::string_view name = "linear_recurrence";
  static constexpr int arity = 2;
  static constexpr TypeSet types = types::differentiable;
  static constexpr int start = 0;
  using Running::Running;

  template <class T>
  static T next(T running, T a, T b) {
    return running == T{0} || a == T{0} ? b : a * running + b;
  }
  static constexpr const char* nextInC =
      "running == 0 || in0[at] == 0 ? in1[at] : in0[at] * running + in1[at]";

  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable ofB = accumulated<Recurrence>(gradientAt(gradients, 0));
    return {chain(ofB, previous()), ofB};
  }
};

class Cumprod final : public Running<Cumprod> {
 public:
  static constexpr std::string_view name = "cumprod";
  static constexpr int arity = 1;
  static constexpr TypeSet types = types::numeric;
  static constexpr int start = 1;
  using Running::Running;

  template <class T>
  static T next(T running, T x, T /*same*/) {
    return running * x;
  }
  static constexpr const char* nextInC = "running * ($Total)in0[at]";

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {chain(accumulated<Recurrence>(gradientAt(gradients, 0)), previous())};
  }
};

template <class Op>
SDVariable cumulate(std::string_view function, const Argument& x, int axis, const CumulativeAttrs& attrs) {
  return build(function, x, [&] {
    const SDVariable inclusive = addNode<Op>({x}, {{"axis", axis}, {"reverse", attrs.reverse}});
    return attrs.exclusive ? shifted(inclusive, axis, attrs.reverse, Op::start) : inclusive;
  });
}

}  // namespace

void registerCumulative(OpRegistry& registry) { registerOps<Cumsum, Cumprod, Recurrence>(registry); }

}  // namespace detail

using namespace detail;

SDVariable cumsum(const Argument& x, int axis, const CumulativeAttrs& attrs) {
  return cumulate<Cumsum>("cumsum", x, axis, attrs);
}
SDVariable cumprod(const Argument& x, int axis, const CumulativeAttrs& attrs) {
  return cumulate<Cumprod>("cumprod", x, axis, attrs);
}

}  // namespace dodiff
