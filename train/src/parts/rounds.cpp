#include "parts/rounds.hpp"

#include <algorithm>
#include <ranges>

#include "autodiff/built_in_op.hpp"
#include "autodiff/fingerprint.hpp"
#include "linalg/array/array_access.hpp"
#include "parts/node_copier.hpp"

namespace dodiff::detail::parts {
namespace {

/// Posts its other arguments, or waits for the total of such. The first argument and the first output are a
/// token, which holds all ranks' plans to one order.
class Exchange final : public DifferentialFunction {
 public:
  Exchange(const SDVariables& arguments, const std::shared_ptr<Collector>& collector, std::size_t total,
           const DifferentialFunction* awaited)
      : DifferentialFunction(arguments), collector_(collector), total_(total), awaited_(awaited) {}

  std::string_view opName() const override { return awaited_ != nullptr ? "await_total" : "post_part"; }

  Types calculateOutputTypes(InputTypes inputs) const override {
    if (awaited_ == nullptr) return {inputs[0]};
    return {inputs[0], awaited_->calculateOutputTypes(inputs.subspan(1)).front()};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    const std::shared_ptr<Collector> collector = collector_.lock();
    if (!collector) fail("it is a part of a call of fit that has ended");
    copyValues(inputs[0], outputs[0]);
    if (awaited_ == nullptr) return collector->add(total_, inputs.subspan(1));
    if (collector->valueOf(total_).empty()) collector->complete();
    copyValues(collector->valueOf(total_).front(), outputs[1]);
  }

 private:
  OpTraits plannerTraits() const override {
    OpTraits traits{.pure = false, .isTransient = true};
    for (std::size_t i = 1; awaited_ != nullptr && i < args().size(); ++i) traits.shapeOnly.add(i);
    return traits;
  }

  std::weak_ptr<Collector> collector_;
  std::size_t total_;
  const DifferentialFunction* awaited_;
};

/// The nodes behind some results, in the order in which they are to run, and the totals among them.
struct Survey {
  Survey(const VariableList& results, const NodeRange& sweep) : nodes(nodesOf({results}, needsArgument)) {
    std::unordered_map<const Node*, std::size_t> times;
    for (const Node* node : nodes) {
      const bool hurries = node->id >= sweep.end || crossingOf(*node) || node->op->opName() == "identity";
      std::size_t time = hurries ? 0 : node->id;
      forEachMaker(*node, [&](const Node* maker) { time = std::max(time, times.at(maker)); });
      times[node] = time;
    }
    std::ranges::sort(nodes, {}, [&](const Node* node) { return std::pair(times.at(node), node->id); });
    for (const Node* node : nodes) {
      if (isTotal(crossingOf(*node).value_or(Crossing::Share))) numbers.emplace(node, numbers.size());
    }
    for (const Node* node : std::views::reverse(nodes)) {
      const std::size_t after = totalsAfter[node] + numbers.count(node);
      forEachMaker(*node,
                   [&](const Node* maker) { totalsAfter[maker] = std::max(totalsAfter[maker], after); });
      rounds = std::max(rounds, after);
    }
  }

  static void forEachMaker(const Node& node, const std::function<void(const Node*)>& visit) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (needsArgument(node, i) && node.inputs[i]->creator != nullptr) visit(node.inputs[i]->creator);
    }
  }

  std::vector<const Node*> nodes;
  std::unordered_map<const Node*, std::size_t> numbers;      // of the totals
  std::unordered_map<const Node*, std::size_t> totalsAfter;  // on the longest path from each node
  std::size_t rounds = 0;
};

Total totalOf(const Node& node, Fingerprints& fingerprints) {
  const Attributes attributes = node.op->attributes();
  if (attributes.contains("refusal")) fail("{}", attribute<std::string>(attributes, "refusal"));
  const Node* maker = node.inputs[0]->creator;
  const std::string usual = "a result" + (maker == nullptr ? "" : atLine(maker->site.location));
  return {crossingOf(node).value_or(Crossing::Sum), fingerprints.of(node.outputs[0]),
          attributes.contains("what") ? attribute<std::string>(attributes, "what") : usual,
          attributes.contains("tableRows") ? attribute<std::int64_t>(attributes, "tableRows") : 0};
}

/// A copy of the nodes with posts for the totals. They are read from placeholders, or if `waits` awaited.
class Posting {
 public:
  Posting(const Survey& survey, const NodeRange& sweep, const Rounds& rounds, bool waits)
      : survey_(survey),
        rounds_(rounds),
        waits_(waits),
        graph_(*survey.nodes.front()->outputs[0]->graph),
        tokens_(waits ? 1 : survey.rounds, graph_.addConstant(NDArray::scalar(true))) {
    for (const Node* node : survey.nodes) {
      const bool isPosted = survey.numbers.contains(node);
      if (waits && !isPosted && survey.totalsAfter.at(node) == 0) continue;
      SDVariables arguments = node->op->args();
      for (std::size_t i = 0; i < arguments.size(); ++i) {
        if (needsArgument(*node, i)) arguments[i] = imageOf(node->inputs[i]);
      }
      if (isPosted) {
        post(*node, arguments);
      } else {
        give(*node,
             node->id >= sweep.begin ? copier_.copy(*node, arguments) : copier_.outputsOn(*node, arguments));
      }
    }
  }

  const SDVariables& tokens() const { return tokens_; }

  SDVariable imageOf(const Variable* x) {
    if (const auto posted = unawaited_.extract(x))
      images_[x] = exchange(*x->creator, posted.mapped(), x->creator->op.get())[1];
    return images_.contains(x) ? images_.at(x) : Access::handle(*x);
  }

 private:
  void give(const Node& node, const SDVariables& images) {
    for (std::size_t i = 0; i < images.size(); ++i) images_[node.outputs[i]] = images[i];
  }

  void post(const Node& total, const SDVariables& arguments) {
    exchange(total, crossingOf(total) == Crossing::Rows ? arguments : SDVariables{arguments[0]}, nullptr);
    if (waits_) {
      unawaited_[total.outputs[0]] = arguments;
    } else {
      give(total, rounds_.placeHolders[survey_.numbers.at(&total)]);
    }
  }

  SDVariables exchange(const Node& total, SDVariables arguments, const DifferentialFunction* awaited) {
    SDVariable& token = tokens_[waits_ ? 0 : survey_.rounds - 1 - survey_.totalsAfter.at(&total)];
    arguments.insert(arguments.begin(), token);
    Node& node = graph_.addNode(
        std::make_unique<Exchange>(arguments, rounds_.collector, survey_.numbers.at(&total), awaited));
    node.site = {"putting a batch together"};  // fit's own line comes before any error already
    SDVariables outputs = node.op->outputVariables();
    token = outputs[0];
    return outputs;
  }

  const Survey& survey_;
  const Rounds& rounds_;
  bool waits_;
  Graph& graph_;
  SDVariables tokens_;
  NodeCopier copier_;
  std::unordered_map<const Variable*, SDVariable> images_;
  std::unordered_map<const Variable*, SDVariables> unawaited_;  // with the arguments that were posted
};

}  // namespace

Rounds::Rounds(const SDVariables& wanted, const NodeRange& sweep, Ranks* ranks, bool hasOnePart)
    : results(wanted) {
  Graph& graph = graphOf(wanted.front());
  const Survey survey(membersOf(graph, wanted), sweep);
  Fingerprints fingerprints;
  std::vector<Total> totals;
  for (const Node* node : survey.nodes) {
    if (!survey.numbers.contains(node)) continue;
    totals.push_back(totalOf(*node, fingerprints));
    placeHolders.emplace_back();
    for (const Variable* output : node->outputs)
      placeHolders.back().push_back(
          fitPlaceHolder(graph, fmt::format("total_{}", graph.variables().size()), output->type));
  }
  collector = std::make_shared<Collector>(totals, ranks);
  if (totals.empty()) return;
  Posting inRounds(survey, sweep, *this, false);
  ends = inRounds.tokens();
  for (SDVariable& result : results) result = inRounds.imageOf(&graph.member(result));
  if (hasOnePart) endOfAll = Posting(survey, sweep, *this, true).tokens().front();
}

}  // namespace dodiff::detail::parts
