// Each op under vmap, against a scan over the entries.

#include <algorithm>
#include <set>

#include "op_table/table.hpp"

namespace {

using Function = std::function<SDVariables(const SDVariables&)>;
using Mapping = std::function<SDVariables(const SDVariables&, const Function&)>;

SDVariables byVmap(const SDVariables& arguments, const Function& f) { return vmap(arguments, f); }

SDVariables byScan(const SDVariables& arguments, const Function& f) {
  return scan({}, arguments,
              [&](const SDVariables&, const SDVariables& entry) { return Scanned{{}, f(entry)}; })
      .outputs;
}

/// y, and its gradients under an upstream gradient that differs from element to element.
SDVariables withGradients(const SDVariable& y, const SDVariables& xs) {
  SDVariables outputs = {y};
  for (const SDVariable& x : xs) {
    if (isDifferentiable(y) && isDifferentiable(x)) outputs.push_back(vjp(y, x, y));
  }
  return outputs;
}

struct Setting {
  DataType type;
  unsigned mapped;  // a bit for each input that differs from entry to entry
  Leaves leaves;
  std::int64_t entries;
};

/// A row, mapped over some of its inputs. The two mappings draw the same numbers, each in a graph of its own.
struct Mapped {
  Mapped(const Row& row, const Samples& samples, const Setting& setting, const Mapping& map) {
    const auto isMapped = [&](std::size_t i) { return (setting.mapped >> i & 1U) != 0; };
    SDVariables inputs;
    SDVariables arguments;
    for (Sample sample : samples) {
      const std::size_t i = inputs.size();
      std::vector<std::int64_t> sizes = sample.shape.toVector();
      if (isMapped(i)) sizes.insert(sizes.begin(), setting.entries);
      sample.shape = sizes;
      const NDArray& array = feeds["input" + std::to_string(i)] = sample.draw(setting.type, 17 * i + 1);
      if (setting.leaves == Leaves::UnknownSizes) std::ranges::fill(sizes, -1);
      inputs.push_back(sd.placeHolder("input" + std::to_string(i), array.dataType(), sizes));
      if (isMapped(i)) arguments.push_back(inputs.back());
    }
    outputs = map(arguments, [&](const SDVariables& entry) {
      SDVariables own = inputs;
      for (std::size_t i = 0, next = 0; i < own.size(); ++i) own[i] = isMapped(i) ? entry[next++] : own[i];
      return withGradients(row.build(own), own);
    });
    // Gradients around the mapping: of the result, and of a gradient inside it.
    for (const SDVariable& y : {outputs.front(), outputs.back()}) {
      const SDVariables around = withGradients(y, inputs);
      outputs.insert(outputs.end(), around.begin() + 1, around.end());
    }
  }

  std::vector<NDArray> values() {
    Plan plan = sd.compile({.feeds = feeds, .outputs = outputs, .training = true});
    plan.run();
    std::vector<NDArray> arrays;
    for (int i = 0; i < std::ssize(outputs); ++i) arrays.push_back(plan.output(i).dup());
    return arrays;
  }

  SameDiff sd;
  Arrays feeds;
  SDVariables outputs;
};

bool isSmall(const Samples& samples) {
  return std::ranges::all_of(samples,
                             [](const Sample& sample) { return sample.shape.elementCount() <= 200; });
}

/// Running statistics can be tracked in neither a loop nor vmap.
bool tracksStatistics(const Row& row) {
  const Instance instance(row, row.types.back(), row.cases.front(), Leaves::KnownSizes);
  return std::ranges::any_of(instance.sd.variables(), [](const SDVariable& variable) {
    return variable.creator() != nullptr && variable.creator()->opName() == "track";
  });
}

void compare(const Row& row, const Samples& samples, const Setting& setting) {
  CAPTURE(row.name, setting.type, setting.mapped, setting.leaves, setting.entries, samples.front().shape,
          samples.back().shape);
  Mapped looped(row, samples, setting, byScan);
  const std::vector<NDArray> expected = looped.values();
  Mapped whole(row, samples, setting, byVmap);
  const std::vector<NDArray> actual = whole.values();
  CHECK(whole.outputs[0].shape() == looped.outputs[0].shape());
  for (std::size_t output = 0; output < expected.size(); ++output) {
    CAPTURE(output);
    CHECK(roughly(actual[output], expected[output]));
  }
}

}  // namespace

TEST_CASE("each op under vmap agrees with a loop, in values and in gradients inside and around it") {
  const Leaves leaves = GENERATE(Leaves::KnownSizes, Leaves::UnknownSizes);
  for (const Row& row : allRows()) {
    if (tracksStatistics(row)) continue;
    const bool hasDoubles = std::ranges::count(row.types, DataType::Float64) != 0;
    const DataType type = hasDoubles ? DataType::Float64 : row.types.back();
    for (const Samples& samples : row.cases) {
      if (!isSmall(samples)) continue;
      const unsigned all = (1U << samples.size()) - 1;
      for (unsigned mapped = 1; mapped <= all; ++mapped) compare(row, samples, {type, mapped, leaves, 3});
      compare(row, samples, {row.types.back(), all, leaves, &samples == row.cases.data() ? 0 : 1});
    }
  }
}

TEST_CASE("only these ops run in a loop under vmap") {
  std::set<std::string> looping;
  const auto noting = [&](const SDVariables& arguments, const Function& f) {
    const SameDiff& sd = arguments[0].sameDiff();
    std::size_t traced = 0;
    SDVariables outputs = vmap(arguments, [&](const SDVariables& entry) {
      SDVariables results = f(entry);
      traced = sd.variables().size();
      return results;
    });
    // A loop over the entries goes along their `like`, and comes right after the op that is its body.
    const SDVariables all = sd.variables();
    for (std::size_t i = traced; i + 1 < all.size(); ++i) {
      const DifferentialFunction* op = all[i].creator();
      const DifferentialFunction* next = all[i + 1].creator();
      if (op != nullptr && next != nullptr && next != op && next->opName() == "scan" &&
          next->arg().dataType() == DataType::Bool)
        looping.emplace(op->opName());
    }
    return outputs;
  };
  for (const Row& row : allRows()) {
    if (tracksStatistics(row)) continue;
    for (const Samples& samples : row.cases)
      Mapped(row, samples, {row.types.back(), ~0U, Leaves::KnownSizes, 3}, noting);
  }
  const std::set<std::string> allowed = {
      // those whose condition, or singular point, differs by entry; the scan is the gradient of such a loop
      "cond", "nudge", "scan", "trial", "while_loop",
      // the solvers, in which each entry takes its own steps
      "implicit_root", "implicit_solve", "ode", "ode_gradient", "require_success",
      // those that draw by each entry's own key
      "derive_key", "dropout", "random_normal", "random_uniform",
      // those with no rule, or none for a sparse matrix or codes of each entry
      "code_product", "quantized_max_pool", "sampled_dense_matmul", "sparse_tensor_dense_matmul"};
  CHECK(looping == allowed);
}
