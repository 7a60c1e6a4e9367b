#include <algorithm>

#include "dodiff/ops/loss.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/nn.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/built_in_op.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/array_access.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// Returns the shape of one value for each row.
Shape checkLabels(const Input& scores, const Input& labels) {
  scores.requireType(types::floating);
  scores.requireRankAtLeast(1);
  labels.requireType(types::integer);
  Shape rows = subShape(scores.shape, 0, scores.shape.rank() - 1);
  if (!mayEqual(rows, labels.shape)) {
    fail("{} has shape {}, but {} {} takes one class number for each row, in shape {}", labels, labels.shape,
         scores, scores.shape, rows);
  }
  return rows;
}

/// An op that moves one value for each row, in or out of the column that the row's label names. Its first
/// argument holds the values, its second the labels, and argument `Op::scores` has the whole shape.
template <class Op>
class ByLabel : public BuiltInOp<Op> {
 public:
  using BuiltInOp<Op>::BuiltInOp;

  void forward(InputArrays inputs, OutputArrays outputs) const final {
    loopFor(inputs[0].dataType(), inputs[1].dataType())(*this, AxisSplit(inputs[Op::scores].shape(), -1),
                                                        rawData(inputs[0]), rawData(inputs[1]),
                                                        writableData(outputs[0]));
  }

 private:
  template <class T, class Label>
  static void loop(const ByLabel& op, const AxisSplit& scores, const void* in, const void* labels,
                   void* out) {
    for (std::int64_t row = 0; row < scores.outer; ++row) {
      const Label label = static_cast<const Label*>(labels)[row];
      if (std::cmp_less(label, 0) || label >= scores.length) {
        fail("labels \"{}\" has {} in row {}, but the {} classes are numbered from 0", op.arg(1).name(),
             label, row, scores.length);
      }
      Op::move(static_cast<const T*>(in), row, label, scores.length, static_cast<T*>(out));
    }
  }

  static auto loopFor(DataType type, DataType labelType) {
    return dispatch<types::floating>(type, [&]<class T>() {
      return dispatch<types::integer>(labelType, []<class Label>() { return &loop<T, Label>; });
    });
  }

  Kernel prepareKernel(const KernelRequest& request) const final {
    return {
        .run =
            [this, scores = AxisSplit(request.inputs[Op::scores].shape, -1),
             run = loopFor(request.inputs[0].dataType, request.inputs[1].dataType)](const Buffers& buffers) {
              run(*this, scores, buffers.inputs[0], buffers.inputs[1], buffers.outputs[0]);
            },
        .canFail = true};
  }
};

class PickLabeled final : public ByLabel<PickLabeled> {
 public:
  static constexpr std::string_view name = "pick_labeled";
  static constexpr int arity = 2;
  static constexpr int scores = 0;
  using ByLabel::ByLabel;

  template <class T>
  static void move(const T* in, std::int64_t row, std::int64_t label, std::int64_t classes, T* out) {
    out[row] = in[row * classes + label];
  }

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input logits(*this, inputs, 0, "logits");
    return {{logits.dataType, checkLabels(logits, Input(*this, inputs, 1, "labels"))}};
  }

  SDVariables doDiff(const SDVariables& gradients) const override;
};

/// Zeros, but for one value in each row.
class PlaceLabeled final : public ByLabel<PlaceLabeled> {
 public:
  static constexpr std::string_view name = "place_labeled";
  static constexpr int arity = 3;
  static constexpr int scores = 2;
  using ByLabel::ByLabel;

  template <class T>
  static void move(const T* in, std::int64_t row, std::int64_t label, std::int64_t classes, T* out) {
    std::fill_n(out + row * classes, classes, T{0});
    out[row * classes + label] = in[row];
  }

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input values(*this, inputs, 0, "values");
    const Input logits(*this, inputs, 2, "logits");
    values.requireSameTypeAs(logits);
    values.requireShape(checkLabels(logits, Input(*this, inputs, 1, "labels")));
    return {logits.type()};
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {addNode<PickLabeled>({gradients.at(0), arg(1)}), {}, {}};
  }

 private:
  OpTraits plannerTraits() const override { return {.shapeOnly = ArgSet::only(scores)}; }
};

SDVariables PickLabeled::doDiff(const SDVariables& gradients) const {
  return {addNode<PlaceLabeled>({gradients.at(0), arg(1), arg(0)}), {}};
}

}  // namespace

void registerCrossEntropy(OpRegistry& registry) { registerOps<PickLabeled, PlaceLabeled>(registry); }

}  // namespace detail

using namespace detail;

SDVariable softmaxCrossEntropy(const Argument& logits, const SDVariable& labels) {
  return build("softmaxCrossEntropy", logits, [&] {
    const Input scores(logits, "logits");
    const Input targets(labels, "labels");
    if (types::integer.has(targets.dataType) || !mayEqual(targets.shape, scores.shape)) {
      fail(
          "{} is {} {}, but must be probabilities in the shape of {}, {}; sparseSoftmaxCrossEntropy takes "
          "class numbers",
          targets, targets.dataType, targets.shape, scores, scores.shape);
    }
    targets.requireSameTypeAs(scores);
    return -mean(sum(chain(requireShapeOf(labels, logits, "labels"), logSoftmax(logits)), -1));
  });
}

SDVariable sparseSoftmaxCrossEntropy(const Argument& logits, const SDVariable& labels) {
  return build("sparseSoftmaxCrossEntropy", logits, [&] {
    checkLabels(Input(logits, "logits"), Input(labels, "labels"));
    return -mean(addNode<PickLabeled>({logSoftmax(logits), labels}));
  });
}

}  // namespace dodiff
