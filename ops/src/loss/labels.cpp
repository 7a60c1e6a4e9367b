#include "loss/labels.hpp"

#include <algorithm>
#include <utility>

#include "autodiff/built_in_op.hpp"
#include "linalg/array_access.hpp"
#include "registry.hpp"

namespace dodiff::detail {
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
/// argument holds the values, its second the labels, and its third has the whole shape.
template <class Op>
class ByLabel : public BuiltInOp<Op> {
 public:
  static constexpr int arity = 3;
  using BuiltInOp<Op>::BuiltInOp;

  void forward(InputArrays inputs, OutputArrays outputs) const final {
    loopFor(inputs[0].dataType(), inputs[1].dataType())(*this, AxisSplit(inputs[whole].shape(), -1),
                                                        rawData(inputs[0]), rawData(inputs[1]),
                                                        writableData(outputs[0]));
  }

 private:
  static constexpr int whole = 2;

  OpTraits plannerTraits() const final { return {.shapeOnly = ArgSet::only(whole)}; }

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
            [this, scores = AxisSplit(request.inputs[whole].shape, -1),
             run = loopFor(request.inputs[0].dataType, request.inputs[1].dataType)](const Buffers& buffers) {
              run(*this, scores, buffers.inputs[0], buffers.inputs[1], buffers.outputs[0]);
            },
        .canFail = true};
  }
};

class PickLabeled final : public ByLabel<PickLabeled> {
 public:
  static constexpr std::string_view name = "pick_labeled";
  using ByLabel::ByLabel;

  template <class T>
  static void move(const T* in, std::int64_t row, std::int64_t label, std::int64_t classes, T* out) {
    out[row] = in[row * classes + label];
  }

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input logits(*this, inputs, 2, "logits");
    const Input values(*this, inputs, 0, "values");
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
    return {addNode<PickLabeled>({gradients.at(0), arg(1), arg(2)}), {}, {}};
  }
};

SDVariables PickLabeled::doDiff(const SDVariables& gradients) const {
  return {addNode<PlaceLabeled>({gradients.at(0), arg(1), arg(2)}), {}, {}};
}

}  // namespace

void registerLabels(OpRegistry& registry) { registerOps<PickLabeled, PlaceLabeled>(registry); }

SDVariable pickLabeled(const SDVariable& scores, const SDVariable& labels, const SDVariable& logits) {
  return addNode<PickLabeled>({scores, labels, logits});
}

}  // namespace dodiff::detail
