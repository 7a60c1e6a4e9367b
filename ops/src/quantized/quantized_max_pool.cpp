#include <algorithm>
#include <array>
#include <utility>

#include "dodiff/ops/quantized.hpp"

#include "autodiff/built_in_op.hpp"
#include "autodiff/program/c_code.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/threads/tasks.hpp"
#include "quantized/pool_codes.hpp"
#include "registry.hpp"

namespace dodiff {

using namespace detail;

namespace {

constexpr int channelAxis = 3;

void checkEntries(std::string_view role, const std::vector<int>& entries) {
  if (entries.size() != 4 || entries[0] != 1 || std::ranges::min(entries) < 1) {
    fail("{} is {}, but must have four positive entries (NHWC), of which the first is 1", role,
         Axes(entries));
  }
}

void checkWindows(const Input& input, const std::vector<int>& ksize, const std::vector<int>& strides,
                  Padding padding) {
  requireEnumerator("Padding", padding, Padding::Same);
  checkEntries("ksize", ksize);
  checkEntries("strides", strides);
  const int depth = ksize[channelAxis];
  if (strides[channelAxis] != depth) {
    fail("ksize {} and strides {} must be equal on the channel axis", Axes(ksize), Axes(strides));
  }
  if (depth > 1 && std::max({ksize[1], ksize[2], strides[1], strides[2]}) > 1) {
    fail("ksize {} and strides {} pool over both space and channels; do one and then the other", Axes(ksize),
         Axes(strides));
  }
  if (input.shape[channelAxis] != unknownSize && input.shape[channelAxis] % depth != 0) {
    fail("{} {} has {} channels, which a window of {} does not divide", input, input.shape,
         input.shape[channelAxis], depth);
  }
  for (const int axis : {1, 2}) {
    if (padding == Padding::Valid && input.shape[axis] != unknownSize && input.shape[axis] < ksize[axis]) {
      fail("the window {} is larger than {} {}; use Padding::Same, or a smaller window", Axes(ksize), input,
           input.shape);
    }
  }
}

CodePooling poolingOf(const QuantizedMaxPool& op, const Shape& input) {
  const auto along = [&](int axis, Padding padding) {
    return windowsOver(input[axis], op.getKsize()[axis], op.getStrides()[axis], 1,
                       padding == Padding::Same ? std::nullopt : std::optional(PadWidth{0, 0}));
  };
  return {input[0], along(1, op.getPadding()), along(2, op.getPadding()), along(channelAxis, Padding::Same)};
}

/// The windows along the channels divide them exactly.
CCode poolCodesInC(DataType type, const CodePooling& pooling) {
  constexpr const char* text = R"(
$open
  $T largest = $lowest;
  for (ptrdiff_t r = 0; r < rows; ++r) {
    for (ptrdiff_t c = 0; c < columns; ++c) {
      const ptrdiff_t y = ($top) + r, x = ($left) + c;
      if (y < 0 || y >= height || x < 0 || x >= width) continue;
      const $T* codes = in0 + ($first) + (y * width + x) * channels;
      for (ptrdiff_t i = 0; i < depth; ++i) largest = codes[i] > largest ? codes[i] : largest;
    }
  }
  out0[$place] = largest;
$close
*out1 = *in1;
*out2 = *in2;)";
  const auto& [images, rows, columns, channels] = pooling;
  const std::int64_t line = columns.count * channels.count;
  const std::array<Dimension, 4> dimensions = {
      {{images, {0, 0, rows.length * columns.length * channels.length, rows.count * line}},
       {rows.count, {rows.stride, 0, 0, line}},
       {columns.count, {0, columns.stride, 0, channels.count}},
       {channels.count, {0, 0, channels.size, 1}}}};
  const CLoops loops(dimensions, 'i');
  return {.type = type,
          .text = text,
          .sizes = {{"height", rows.length},
                    {"width", columns.length},
                    {"channels", channels.length},
                    {"rows", rows.size},
                    {"columns", columns.size},
                    {"depth", channels.size}},
          .words = {{"open", loops.open()},
                    {"close", loops.close()},
                    {"lowest", type == DataType::Int8 ? "-128" : "0"},
                    {"top", loops.offset(0, -rows.before)},
                    {"left", loops.offset(1, -columns.before)},
                    {"first", loops.offset(2)},
                    {"place", loops.offset(3)}}};
}

}  // namespace

QuantizedMaxPool::QuantizedMaxPool(const SDVariable& input, const SDVariable& minInput,
                                   const SDVariable& maxInput, std::vector<int> ksize,
                                   std::vector<int> strides, Padding padding)
    : DifferentialFunction({input, minInput, maxInput}),
      ksize_(std::move(ksize)),
      strides_(std::move(strides)),
      padding_(padding) {}

Attributes QuantizedMaxPool::attributes() const {
  return {{"ksize", listAttribute(ksize_)},
          {"strides", listAttribute(strides_)},
          {"padding", std::string(padding_ == Padding::Same ? "Same" : "Valid")}};
}

Types QuantizedMaxPool::calculateOutputTypes(InputTypes inputs) const {
  const Input input(*this, inputs, 0, "input");
  input.requireType(types::byte);
  input.requireRank(4);
  for (const Input& bound : {Input(*this, inputs, 1, "minInput"), Input(*this, inputs, 2, "maxInput")}) {
    bound.requireType(TypeSet::of(DataType::Float32));
    bound.requireRank(0);
  }
  checkWindows(input, ksize_, strides_, padding_);
  const auto [images, rows, columns, channels] = poolingOf(*this, input.shape);
  return {{input.dataType, {images, rows.count, columns.count, channels.count}}, inputs[1], inputs[2]};
}

void QuantizedMaxPool::forward(InputArrays inputs, OutputArrays outputs) const {
  poolByRuns(poolingOf(*this, inputs[0].shape()), inputs[0], outputs[0]);
  copyValues(inputs[1], outputs[1]);
  copyValues(inputs[2], outputs[2]);
}

SDVariables QuantizedMaxPool::doDiff(const SDVariables& gradients) const {
  return {{}, gradientAt(gradients, 1), gradientAt(gradients, 2)};
}

std::unique_ptr<DifferentialFunction> QuantizedMaxPool::remade(const SDVariables& arguments,
                                                               const Attributes& /*given*/) const {
  return std::make_unique<QuantizedMaxPool>(arguments[0], arguments[1], arguments[2], ksize_, strides_,
                                            padding_);
}

OpTraits QuantizedMaxPool::plannerTraits() const { return {}; }

Kernel QuantizedMaxPool::prepareKernel(const KernelRequest& request) const {
  const CodePooling pooling = poolingOf(*this, request.inputs[0].shape);
  const Tasks tasks(pooling.images * pooling.rows.count,
                    grainFor(pooling.columns.length * pooling.channels.length));
  const DataType type = request.inputs[0].dataType;
  const auto run = [pooling, tasks, pool = poolRows(type)](const Buffers& buffers) {
    tasks.run([&](std::int64_t begin, std::int64_t end) {
      pool(pooling, buffers.inputs[0], begin, end, buffers.outputs[0]);
    });
    *buffers.output<float>(1) = *buffers.input<float>(1);
    *buffers.output<float>(2) = *buffers.input<float>(2);
  };
  return {.run = run, .inC = [=] { return poolCodesInC(type, pooling); }};
}

Quantized quantizedMaxPool(const Argument& input, const SDVariable& minInput, const SDVariable& maxInput,
                           const std::vector<int>& ksize, const std::vector<int>& strides, Padding padding) {
  return build("quantizedMaxPool", input, [&] {
    const SDVariable codes =
        addNode(std::make_unique<QuantizedMaxPool>(input, minInput, maxInput, ksize, strides, padding));
    return Quantized{codes, codes.creator()->outputVariable(1), codes.creator()->outputVariable(2)};
  });
}

void detail::registerQuantizedMaxPool(OpRegistry& registry) {
  const auto make = [](const SDVariables& arguments, const Attributes& attributes) {
    return std::make_unique<QuantizedMaxPool>(
        arguments[0], arguments[1], arguments[2], attribute<std::vector<int>>(attributes, "ksize"),
        attribute<std::vector<int>>(attributes, "strides"),
        enumAttribute<Padding>(attributes, "padding", {"Valid", "Same"}));
  };
  registerOp(registry, customOp("quantized_max_pool", make), 3);
}

}  // namespace dodiff
