// Each layer adds its variables under its name, such as "fc1/w" and "fc1/b", and applies its op. They take
// their type and sizes from x. With `reuse`, a layer shares the variables that an earlier one of its name
// made, in the same name scope.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dodiff/ops/convolution.hpp"
#include "dodiff/ops/normalization.hpp"
#include "dodiff/ops/sequence.hpp"
#include "dodiff/train/initializers.hpp"

namespace dodiff::layers {

/// Whether a dense layer has a "b", and how its "w" starts.
struct DenseOptions {
  bool bias = true;
  Initializer initializer = initializers::xavierUniform();
  bool reuse = false;
};

/// x w + b along the last axis, with "w" [inputs, units] and "b" [units].
SDVariable dense(const Argument& x, const std::string& name, std::int64_t units,
                 const DenseOptions& options = {});

/// ConvAttrs, and then DenseOptions.
struct ConvOptions {
  std::vector<int> strides = {1};
  std::vector<int> dilations = {1};
  Padding padding = Padding::Valid;
  std::vector<PadWidth> pads = {};
  int groups = 1;
  DataFormat dataFormat = DataFormat::NHWC;
  bool bias = true;
  Initializer initializer = initializers::xavierUniform();
  bool reuse = false;
};

/// With "w" [window..., channels / groups, filters] and "b" [filters]. A window of {3} is {3, 3}.
SDVariable conv1d(const Argument& x, const std::string& name, std::int64_t filters, int window,
                  const ConvOptions& options = {});
SDVariable conv2d(const Argument& x, const std::string& name, std::int64_t filters,
                  const std::vector<int>& window, const ConvOptions& options = {});

/// The type of an embedding's table, and how it starts.
struct EmbeddingOptions {
  DataType dataType = DataType::Float32;
  Initializer initializer = initializers::normal(0.02);
  bool reuse = false;
};

/// For each integer id, its row of "table" [count, width]. A negative id is an error.
SDVariable embedding(const Argument& ids, const std::string& name, std::int64_t count, std::int64_t width,
                     const EmbeddingOptions& options = {});

/// LayerNormAttrs, for a layer.
struct LayerNormOptions {
  double epsilon = 1e-5;
  int axis = -1;
  bool reuse = false;
};

/// GroupNormAttrs, for a layer.
struct GroupNormOptions {
  double epsilon = 1e-5;
  DataFormat dataFormat = DataFormat::NHWC;
  bool reuse = false;
};

/// BatchNormAttrs, for a layer.
struct BatchNormOptions {
  double epsilon = 1e-5;
  double momentum = 0.1;
  DataFormat dataFormat = DataFormat::NHWC;
  bool frozen = false;  // use the running statistics in training too
  bool reuse = false;
};

/// With a "gain" of ones and, but for rmsNorm, a "bias" of zeros. batchNorm adds the states "mean" and
/// "variance".
SDVariable layerNorm(const Argument& x, const std::string& name, const LayerNormOptions& options = {});
SDVariable rmsNorm(const Argument& x, const std::string& name, const LayerNormOptions& options = {});
SDVariable groupNorm(const Argument& x, const std::string& name, int groups,
                     const GroupNormOptions& options = {});
SDVariable batchNorm(const Argument& x, const std::string& name, const BatchNormOptions& options = {});

/// RecurrentAttrs, and how "input" and "recurrent" start.
struct RecurrentOptions {
  SDVariable initialHidden = {};
  SDVariable initialCell = {};
  SDVariable lengths = {};
  bool reverse = false;
  bool batchFirst = true;  // as fit's batches are; else x is [steps, batch, features]
  Initializer initializer = initializers::xavierUniform();
  Initializer recurrentInitializer = initializers::orthogonal();
  bool reuse = false;
};

/// Over x [batch, steps, features], with the RecurrentWeights "input", "recurrent" and "bias", and for a GRU
/// "recurrent_bias". The bias of an LSTM's forget gate starts at 1.
Recurrence lstm(const Argument& x, const std::string& name, std::int64_t hidden,
                const RecurrentOptions& options = {});
Recurrence gru(const Argument& x, const std::string& name, std::int64_t hidden,
               const RecurrentOptions& options = {});

/// How many recurrences there are, and the RecurrentOptions of each.
struct StackOptions {
  int layers = 1;
  bool bidirectional = false;
  double dropout = 0;  // between the layers
  /// None, or one for each recurrence, in the order of RecurrentStack::each.
  SDVariables initialHidden = {};
  SDVariables initialCell = {};
  SDVariable lengths = {};
  bool batchFirst = true;
  Initializer initializer = initializers::xavierUniform();
  Initializer recurrentInitializer = initializers::orthogonal();
  bool reuse = false;
};

/// The first three are those of the last layer. Its two directions lie side by side on their last axis.
struct RecurrentStack {
  SDVariable outputs, hidden, cell;
  std::vector<Recurrence> each;  // layer by layer, and forward before backward, as in PyTorch
};

/// Layers that each read the outputs of the one before. They are named "0", "1" and so on, and those that run
/// backward "0_reverse" and so on.
RecurrentStack stackedLstm(const Argument& x, const std::string& name, std::int64_t hidden,
                           const StackOptions& options = {});
RecurrentStack stackedGru(const Argument& x, const std::string& name, std::int64_t hidden,
                          const StackOptions& options = {});

/// What multiHeadAttention attends to, and then the DenseOptions of its four layers.
struct AttentionOptions {
  SDVariable context = {};  // [batch, keys, any width], which gives the keys and values; by default x
  SDVariable mask = {};     // broadcasts to [batch, heads, queries, keys], as in attention
  bool causal = false;
  double dropout = 0;
  bool bias = true;
  Initializer initializer = initializers::xavierUniform();
  bool reuse = false;
};

/// Over x [batch, queries, width], with the dense layers "query", "key", "value" and "output".
SDVariable multiHeadAttention(const Argument& x, const std::string& name, std::int64_t heads,
                              const AttentionOptions& options = {});

/// The parts of a transformerBlock. Those that AttentionOptions has mean the same.
struct TransformerOptions {
  SDVariable mask = {};
  bool causal = false;
  SDVariable context = {};  // if given, the block also attends to this, as a decoder does
  SDVariable contextMask = {};
  std::optional<std::int64_t> hidden = {};  // of the feed-forward network; by default four times the width
  std::function<SDVariable(const SDVariable&)> activation = {};  // by default gelu
  bool normFirst = true;  // normalise what each part reads, as GPT-2 does; else each sum, as BERT does
  double dropout = 0;     // of the attention weights, the hidden units, and each part's result
  double epsilon = 1e-5;
  bool bias = true;  // of the dense layers
  Initializer initializer = initializers::xavierUniform();
  bool reuse = false;
};

/// Over x [batch, tokens, width]. It adds to x the result of each part in turn: "attention", perhaps
/// "context_attention", and the dense layers "mlp/in" and "mlp/out". Each part has a layerNorm, such as
/// "attention_norm".
SDVariable transformerBlock(const Argument& x, const std::string& name, std::int64_t heads,
                            const TransformerOptions& options = {});

}  // namespace dodiff::layers
