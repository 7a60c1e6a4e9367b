// The layers that are made of other layers.

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/nn.hpp"
#include "dodiff/ops/random.hpp"
#include "dodiff/ops/shape.hpp"
#include "dodiff/train/layers.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "layers/known_size.hpp"
#include "linalg/errors/settings.hpp"

namespace dodiff::layers {

using namespace detail;

namespace {

SDVariable dropped(In x, double rate) { return rate == 0 ? x : dropout(x, rate); }

RecurrentStack stackOf(decltype(&lstm) layer, In x, const std::string& name, std::int64_t hidden,
                       const StackOptions& options) {
  constexpr int mostLayers = 1024;
  if (options.layers < 1 || options.layers > mostLayers)
    fail("layers must be from 1 to {}, not {}", mostLayers, options.layers);
  requireBelowOne("dropout", options.dropout);
  const std::size_t directions = options.bidirectional ? 2 : 1;
  for (const auto& [role, given] : {std::pair("initialHidden", options.initialHidden.size()),
                                    {"initialCell", options.initialCell.size()}}) {
    if (given != 0 && given != options.layers * directions)
      fail("{} has {} states, but there are {} recurrences", role, given, options.layers * directions);
  }

  const NameScope scope = x.sameDiff().withNameScope(name);
  RecurrentStack stack;
  const auto next = [&](const SDVariables& states) {
    return states.empty() ? SDVariable() : states[stack.each.size()];
  };
  const auto ofLastLayer = [&](SDVariable Recurrence::* result) {
    const SDVariable last = stack.each.back().*result;
    return directions == 1 || last.empty() ? last : concat({stack.each.end()[-2].*result, last}, -1);
  };
  for (int depth = 0; depth < options.layers; ++depth) {
    const SDVariable input = depth == 0 ? x : dropped(stack.outputs, options.dropout);
    for (std::size_t direction = 0; direction < directions; ++direction) {
      const bool reverse = direction == 1;
      stack.each.push_back(
          layer(input, fmt::format("{}{}", depth, reverse ? "_reverse" : ""), hidden,
                {next(options.initialHidden), next(options.initialCell), options.lengths, reverse,
                 options.batchFirst, options.initializer, options.recurrentInitializer, options.reuse}));
    }
    stack.outputs = ofLastLayer(&Recurrence::outputs);
  }
  stack.hidden = ofLastLayer(&Recurrence::hidden);
  stack.cell = ofLastLayer(&Recurrence::cell);
  return stack;
}

}  // namespace

RecurrentStack stackedLstm(const Argument& x, const std::string& name, std::int64_t hidden,
                           const StackOptions& options) {
  return build("stackedLstm", x, [&] { return stackOf(lstm, x, name, hidden, options); });
}

RecurrentStack stackedGru(const Argument& x, const std::string& name, std::int64_t hidden,
                          const StackOptions& options) {
  return build("stackedGru", x, [&] { return stackOf(gru, x, name, hidden, options); });
}

SDVariable multiHeadAttention(const Argument& x, const std::string& name, std::int64_t heads,
                              const AttentionOptions& options) {
  return build("multiHeadAttention", x, [&] {
    const SDVariable context = options.context.empty() ? SDVariable(x) : options.context;
    Input(x).requireRank(3);
    Input(context, "context").requireRank(3);
    Input(context, "context").requireSameTypeAs(Input(x));
    requireAtLeast("heads", heads, 1);
    const std::int64_t width = knownSize(x, -1);
    if (width % heads != 0) fail("a width of {} does not make {} heads", width, heads);
    // PyTorch's [batch * heads, queries, keys] and Keras's [batch, queries, keys] would both be misread.
    if (!options.mask.empty() && options.mask.shape().rank() == 3)
      fail("a mask of three axes is ambiguous; give it as [batch, 1 or heads, queries, keys]");

    const NameScope scope = x.sameDiff().withNameScope(name);
    const DenseOptions each{options.bias, options.initializer, options.reuse};
    const auto byHead = [&](const SDVariable& from, const std::string& role) {
      return permute(splitAxis(dense(from, role, width, each), 2, {heads, -1}), {0, 2, 1, 3});
    };
    const SDVariables parts = {byHead(x, "query"), byHead(context, "key"), byHead(context, "value")};
    const SDVariable mixed =
        attention(parts[0], parts[1], parts[2],
                  {.mask = options.mask, .causal = options.causal, .dropout = options.dropout});
    return dense(mergeAxes(permute(mixed, {0, 2, 1, 3}), 2, 2), "output", width, each);
  });
}

SDVariable transformerBlock(const Argument& x, const std::string& name, std::int64_t heads,
                            const TransformerOptions& options) {
  return build("transformerBlock", x, [&] {
    Input(x).requireRank(3);
    const std::int64_t width = knownSize(x, -1);
    requireAtLeast("hidden", options.hidden.value_or(1), 1);
    if (options.context.empty() && !options.contextMask.empty())
      fail("there is a contextMask, but no context");

    const NameScope scope = x.sameDiff().withNameScope(name);
    SDVariable y = x;
    const auto addPart = [&](const std::string& part, const std::function<SDVariable(In)>& result) {
      const auto normalized = [&](In z) {
        return layerNorm(z, part + "_norm", {.epsilon = options.epsilon, .reuse = options.reuse});
      };
      y += dropped(result(options.normFirst ? normalized(y) : y), options.dropout);
      if (!options.normFirst) y = normalized(y);
    };
    const auto addAttention = [&](const std::string& part, In context, In mask, bool causal) {
      addPart(part, [&](In z) {
        return multiHeadAttention(
            z, part, heads,
            {context, mask, causal, options.dropout, options.bias, options.initializer, options.reuse});
      });
    };
    addAttention("attention", {}, options.mask, options.causal);
    if (!options.context.empty())
      addAttention("context_attention", options.context, options.contextMask, false);
    addPart("mlp", [&](In z) {
      const DenseOptions each{options.bias, options.initializer, options.reuse};
      const SDVariable wide = dense(z, "mlp/in", options.hidden.value_or(4 * width), each);
      const SDVariable active = options.activation ? options.activation(wide) : gelu(wide);
      return dense(dropped(active, options.dropout), "mlp/out", width, each);
    });
    return y;
  });
}

}  // namespace dodiff::layers
