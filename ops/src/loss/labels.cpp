#include "loss/labels.hpp"

#include <algorithm>
#include <utility>

#include "dodiff/autodiff/same_diff.hpp"

#include "autodiff/dependence.hpp"
#include "autodiff/prepared_op.hpp"
#include "autodiff/program/c_code.hpp"
#include "linalg/threads/tasks.hpp"
#include "ops/class_numbers.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

/// Returns the shape of one value for each row.
Shape checkLabels(const Input& scores, const Input& labels) {
  scores.requireRankAtLeast(1);
  labels.requireType(types::integer);
  Shape rows = subShape(scores.shape, 0, scores.shape.rank() - 1);
  if (!mayEqual(rows, labels.shape)) {
    fail("{} has shape {}, but {} {} takes one class number for each row, in shape {}", labels, labels.shape,
         scores, scores.shape, rows);
  }
  return rows;
}

std::function<CCode()> byLabelInC(DataType type, const AxisSplit& scores, const char* move) {
  constexpr const char* text = R"(
for (ptrdiff_t row = 0; row < rows; ++row) {
  const int64_t label = in1[row];
  if (label < 0 || label >= classes) return $BAD_INDEX;
  $move
})";
  return [=] {
    return CCode{type, text, {{"rows", scores.outer}, {"classes", scores.length}}, {{"move", move}}};
  };
}

/// An op that moves one value for each row, in or out of the column that the row's label names. Its first
/// argument holds the values, its second the labels, and its third has the whole shape.
template <class Op>
class ByLabel : public PreparedOp<Op> {
 public:
  static constexpr int arity = 3;
  using PreparedOp<Op>::PreparedOp;

 private:
  SDVariables batched(const Batching& batching) const final { return batching.stackedAlike(); }

  static constexpr int whole = 2;

  OpTraits plannerTraits() const final { return {.shapeOnly = ArgSet::only(whole)}; }

  template <class T, class Label>
  Kernel kernelFor(const AxisSplit& scores) const {
    // As much as the softmax beside it, so that each row stays with the thread that has it in its cache.
    const Tasks tasks(scores.outer, grainFor(8 * scores.length));
    const auto run = [this, tasks, rows = scores.outer, classes = scores.length](const Buffers& buffers) {
      const auto* labels = buffers.input<Label>(1);
      const auto isBad = [&](Label label) { return std::cmp_less(label, 0) || label >= classes; };
      if (std::count_if(labels, labels + rows, isBad) != 0) {
        const Label* bad = std::find_if(labels, labels + rows, isBad);
        fail("labels \"{}\" has {} in row {}, but the {} classes are numbered from 0", this->arg(1).name(),
             *bad, bad - labels, classes);
      }
      tasks.run([&](std::int64_t begin, std::int64_t end) {
        Op::move(buffers.input<T>(0), labels, begin, end, classes, buffers.output<T>());
      });
    };
    const auto dependence = [scores](Dependence& step) {
      const std::span labels(static_cast<const Label*>(step.known(1)),
                             step.known(1) == nullptr ? 0 : scores.outer);
      const auto isClass = [&](Label label) {
        return std::cmp_greater_equal(label, 0) && label < scores.length;
      };
      if (labels.empty() || !std::ranges::all_of(labels, isClass)) return Op::moveAnywhere(step, scores);
      Op::move(step.of(0).data(), labels.data(), 0, scores.outer, scores.length, step.results[0].data());
    };
    return {.run = run,
            .canFail = true,
            .dependence = dependence,
            .inC = byLabelInC(dataTypeOf<T>(), scores, Op::moveInC)};
  }

  Kernel prepareKernel(const KernelRequest& request) const final {
    return dispatch<types::floating>(request.inputs[0].dataType, [&]<class T>() {
      return dispatch<types::integer>(request.inputs[1].dataType, [&]<class Label>() {
        return kernelFor<T, Label>(AxisSplit(request.inputs[whole].shape, -1));
      });
    });
  }
};

class PickLabeled final : public ByLabel<PickLabeled> {
 public:
  static constexpr std::string_view name = "pick_labeled";
  using ByLabel::ByLabel;

  template <class T, class Label>
  static void move(const T* in, const Label* labels, std::int64_t begin, std::int64_t end,
                   std::int64_t classes, T* out) {
    for (std::int64_t row = begin; row < end; ++row) out[row] = in[row * classes + labels[row]];
  }
  static constexpr const char* moveInC = "out0[row] = in0[row * classes + label];";

  static void moveAnywhere(Dependence& step, const AxisSplit& scores) {
    step.results[0] = step.joinedAlong(0, scores);
  }

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input logits(*this, inputs, 2, "logits");
    const Input values(*this, inputs, 0, "values");
    logits.requireType(types::floating);
    values.requireSameTypeAs(logits);
    values.requireShape(logits.shape);
    return {{logits.dataType, checkLabels(logits, Input(*this, inputs, 1, "labels"))}};
  }

  SDVariables doDiff(const SDVariables& gradients) const override;
};

/// Zeros, but for one value in each row.
class PlaceLabeled final : public ByLabel<PlaceLabeled> {
 public:
  static constexpr std::string_view name = "place_labeled";
  using ByLabel::ByLabel;

  template <class T, class Label>
  static void move(const T* in, const Label* labels, std::int64_t begin, std::int64_t end,
                   std::int64_t classes, T* out) {
    std::fill(out + begin * classes, out + end * classes, T{0});
    for (std::int64_t row = begin; row < end; ++row) out[row * classes + labels[row]] = in[row];
  }
  static constexpr const char* moveInC =
      "for (ptrdiff_t j = 0; j < classes; ++j) out0[row * classes + j] = j == label ? in0[row] : 0;";

  static void moveAnywhere(Dependence& step, const AxisSplit& scores) {
    for (std::int64_t i = 0; i < std::ssize(step.results[0]); ++i)
      step.results[0][i] = step.of(0, i / scores.length);
  }

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input values(*this, inputs, 0, "values");
    const Input logits(*this, inputs, 2, "logits");
    logits.requireType(types::floating);
    values.requireSameTypeAs(logits);
    values.requireShape(checkLabels(logits, Input(*this, inputs, 1, "labels")));
    return {logits.type()};
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {addNode<PickLabeled>({gradientAt(gradients, 0), arg(1), arg(2)}), {}, {}};
  }
};

SDVariables PickLabeled::doDiff(const SDVariables& gradients) const {
  return {addNode<PlaceLabeled>({gradientAt(gradients, 0), arg(1), arg(2)}), {}, {}};
}

constexpr const char* classNumbersInC = R"(
for (ptrdiff_t i = 0; i < count; ++i) {
  const int64_t label = in0[i];
  const bool isInRange = label >= 0 && label < size;
  if (!isInRange && !in2[i * step]) return $BAD_INDEX;
  out0[i] = isInRange ? in0[i] : 0;
})";

/// Its arguments are those of classNumbers, with a false scalar where nothing is excused.
class ClassNumbers final : public PreparedOp<ClassNumbers> {
 public:
  static constexpr std::string_view name = "class_numbers";
  static constexpr int arity = 3;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input labels(*this, inputs, 0, "labels");
    const Input classes(*this, inputs, 1);
    const Input excused(*this, inputs, 2, "the mask of weights");
    labels.requireType(types::integer);
    if (classes.shape.rank() != 1) checkLabels(classes, labels);
    excused.requireType(types::boolean);
    if (excused.shape.rank() != 0) excused.requireShape(labels.shape);
    return {labels.type()};
  }

 private:
  SDVariables batched(const Batching& batching) const override {
    const SDVariable labels = batching.stacked(0);
    const bool isOneExcuse = batching.rank(2) == 0;
    const SDVariable excused = !isOneExcuse            ? batching.stacked(2)
                               : batching.isBatched(2) ? spread(batching[2], labels, Axes(0))
                                                       : batching[2];
    return batching.again(
        {labels, batching.rank(1) == 1 ? batching.entryLike(1) : batching.stacked(1), excused});
  }

  OpTraits plannerTraits() const override { return {.shapeOnly = ArgSet::only(1)}; }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const DataType type = request.inputs[0].dataType;
    const std::int64_t count = request.inputs[0].shape.elementCount();
    const std::int64_t size = request.inputs[1].shape[-1];
    const std::int64_t step = request.inputs[2].shape.rank() == 0 ? 0 : 1;
    const auto inC = [=] {
      return CCode{type, classNumbersInC, {{"count", count}, {"size", size}, {"step", step}}};
    };
    return dispatch<types::integer>(type, [&]<class Label>() {
      const auto run = [this, count, size, step](const Buffers& buffers) {
        for (std::int64_t i = 0; i < count; ++i) {
          const Label label = buffers.input<Label>(0)[i];
          const bool isInRange = std::cmp_greater_equal(label, 0) && label < size;
          if (!isInRange && !buffers.input<bool>(2)[i * step]) {
            fail(
                "labels \"{}\" has {} at position {}, which is out of range for an axis of size {}; labels "
                "are "
                "numbered from 0",
                arg().name(), label, i, size);
          }
          buffers.output<Label>()[i] = isInRange ? label : 0;
        }
      };
      return Kernel{.run = run, .canFail = true, .inC = inC};
    });
  }
};

}  // namespace

void registerLabels(OpRegistry& registry) { registerOps<PickLabeled, PlaceLabeled, ClassNumbers>(registry); }

SDVariable classNumbers(const SDVariable& labels, const SDVariable& classes, const SDVariable& excused) {
  return addNode<ClassNumbers>(
      {labels, classes, excused.empty() ? labels.sameDiff().constant(NDArray::scalar(false)) : excused});
}

SDVariable pickLabeled(const SDVariable& scores, const SDVariable& labels, const SDVariable& logits) {
  return addNode<PickLabeled>({scores, labels, logits});
}

}  // namespace dodiff::detail
