#include "update_rules.hpp"

#include <limits>

#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/graph.hpp"
#include "io/updater_states.hpp"
#include "ops/moving_average.hpp"
#include "settings.hpp"

namespace dodiff::detail {
namespace {

/// x in the type of `like`, with no node if it has that already.
SDVariable inTypeOf(In like, In x) { return x.dataType() == like.dataType() ? x : cast(x, like.dataType()); }

/// One var's step in the making.
class Step {
 public:
  Step(SDVariable w, std::vector<Update>& updates) : w_(std::move(w)), updates_(updates) {}

  /// Updates a state of the var's type and shape to `rule(state, others...)`, and returns that.
  template <class Rule, class... Others>
  SDVariable advance(UpdaterState which, const Rule& rule, const Others&... others) {
    const SDVariable old = state(which, {w_.dataType(), w_.shape()});
    return updates_.emplace_back(Update{old, byParts(rule, old, others...)}).value;
  }

  SDVariable state(UpdaterState which) const { return state(which, {w_.dataType(), w_.shape()}); }

  /// Counts the steps in a state. Returns their number with this one, in Float64.
  SDVariable count(UpdaterState which) {
    const SDVariable old = state(which, {DataType::Int64, {}});
    return cast(updates_.emplace_back(Update{old, old + 1}).value, DataType::Float64);
  }

 private:
  /// Made now, as zeros, if it is not there yet.
  SDVariable state(UpdaterState which, const TensorType& type) const {
    Graph& graph = graphOf(w_);
    const std::string name = w_.name() + std::string(suffixOf(which));
    const Variable* existing = graph.find(name);
    if (existing == nullptr)
      return graph.addLeaf(VariableType::State, name, type, NDArray::zeros(type.shape, type.dataType));
    if (existing->kind != VariableType::State || existing->type != type) {
      fail("\"{}\" is not a state of type {} {}, which the updater needs by that name", name, type.dataType,
           type.shape);
    }
    return Access::handle(*existing);
  }

  SDVariable w_;
  std::vector<Update>& updates_;
};

auto averaging(double decay) {
  return [=](In old, In x) { return movingAverage(old, x, 1 - decay); };
}

auto averagingSquares(double decay) {
  return [=](In old, In x) { return movingAverage(old, square(x), 1 - decay); };
}

/// With no gradient, a velocity dies away through the subnormal numbers, which are slow. They become 0.
auto withMomentum(double momentum) {
  return [=](In old, In x) {
    const SDVariable next = momentum * old + x;
    const double smallest = x.dataType() == DataType::Float32 ? std::numeric_limits<float>::min()
                                                              : std::numeric_limits<double>::min();
    return where(abs(next) < smallest, 0, next);
  };
}

auto overRoot(double epsilon) {
  return [=](In x, In squares) { return x / (sqrt(squares) + epsilon); };
}

// Each of these returns what to take from the var, given its gradient and the Float64 learning rate.

SDVariable change(const Sgd& sgd, Step& step, In g, In rate) {
  if (sgd.momentum == 0) return inTypeOf(g, rate) * g;
  const SDVariable velocity = step.advance(UpdaterState::SgdVelocity, withMomentum(sgd.momentum), g);
  return inTypeOf(g, rate) * (sgd.nesterov ? g + sgd.momentum * velocity : velocity);
}

template <class Family>
  requires requires(Family family) { family.beta1; }
SDVariable change(const Family& adam, Step& step, In g, In rate) {
  const SDVariable m = step.advance(UpdaterState::AdamMean, averaging(adam.beta1), g);
  SDVariable v = step.advance(UpdaterState::AdamSquares, averagingSquares(adam.beta2), g);
  if (std::same_as<Family, AmsGrad>)
    v = step.advance(UpdaterState::AdamLargest, [](In old, In x) { return maximum(old, x); }, v);

  // Both bias corrections are folded into two scalars. In Float32, 1 - beta2^t would lose half its digits.
  const SDVariable t = step.count(UpdaterState::AdamStep);
  const SDVariable root = sqrt(1 - pow(adam.beta2, t));
  const SDVariable size = rate * root / (1 - pow(adam.beta1, t));
  const SDVariable epsilon = adam.epsilon * root;
  return byParts(
      [&](In first, In second) {
        return first / (sqrt(second) + inTypeOf(first, epsilon)) * inTypeOf(first, size);
      },
      m, v);
}

SDVariable change(const AdaGrad& adaGrad, Step& step, In g, In rate) {
  const SDVariable squares =
      step.advance(UpdaterState::AdaGradSquares, [](In old, In x) { return old + square(x); }, g);
  return inTypeOf(g, rate) * byParts(overRoot(adaGrad.epsilon), g, squares);
}

SDVariable change(const RmsProp& rmsProp, Step& step, In g, In rate) {
  const SDVariable squares = step.advance(UpdaterState::RmsPropSquares, averagingSquares(rmsProp.decay), g);
  SDVariable direction = byParts(overRoot(rmsProp.epsilon), g, squares);
  if (rmsProp.momentum != 0)
    direction = step.advance(UpdaterState::RmsPropVelocity, withMomentum(rmsProp.momentum), direction);
  return inTypeOf(g, rate) * direction;
}

SDVariable change(const AdaDelta& adaDelta, Step& step, In g, In rate) {
  const SDVariable squares = step.advance(UpdaterState::AdaDeltaSquares, averagingSquares(adaDelta.rho), g);
  const auto rescale = [&](In x, In ofSteps, In ofGradients) {
    return sqrt(ofSteps + adaDelta.epsilon) / sqrt(ofGradients + adaDelta.epsilon) * x;
  };
  const SDVariable delta = byParts(rescale, g, step.state(UpdaterState::AdaDeltaSteps), squares);
  step.advance(UpdaterState::AdaDeltaSteps, averagingSquares(adaDelta.rho), delta);
  return inTypeOf(g, rate) * delta;
}

template <class Any>
SDVariable rateOf(const Any& updater, Step& step, Graph& graph) {
  if (!updater.schedule) return graph.addConstant(NDArray::scalar(updater.learningRate));
  const SDVariable share = updater.schedule(step.count(UpdaterState::ScheduleStep) - 1);
  graph.member(share);
  const Input checked(share, "the schedule's result");
  checked.requireType(types::floating);
  checked.requireRank(0);
  return updater.learningRate * cast(share, DataType::Float64);
}

}  // namespace

void checkSettings(const Updater& updater) {
  const auto check = [](const auto& any) {
    requireNonNegative("learningRate", any.learningRate);
    if constexpr (requires { any.epsilon; }) requireNonNegative("epsilon", any.epsilon);
    if constexpr (requires { any.weightDecay; }) requireNonNegative("weightDecay", any.weightDecay);
    if constexpr (requires { any.momentum; }) requireBelowOne("momentum", any.momentum);
    if constexpr (requires { any.beta1; }) requireBelowOne("beta1", any.beta1);
    if constexpr (requires { any.beta2; }) requireBelowOne("beta2", any.beta2);
    if constexpr (requires { any.decay; }) requireBelowOne("decay", any.decay);
    if constexpr (requires { any.rho; }) requireBelowOne("rho", any.rho);
  };
  std::visit(check, updater);
  if (const auto* sgd = std::get_if<Sgd>(&updater); sgd != nullptr && sgd->nesterov && sgd->momentum == 0)
    fail("nesterov needs a momentum above 0");
}

void addStep(const Updater& updater, const SDVariable& w, const SDVariable& gradient, const Decay& decay,
             std::vector<Update>& updates) {
  const std::size_t place = updates.size();
  updates.emplace_back();
  Step step(w, updates);
  const SDVariable rate = std::visit([&](const auto& any) { return rateOf(any, step, graphOf(w)); }, updater);
  const SDVariable taken =
      std::visit([&](const auto& any) { return change(any, step, gradient, rate); }, updater);

  const auto* adamW = std::get_if<AdamW>(&updater);
  const double shrinkage = decay.applies ? decay.extra + (adamW != nullptr ? adamW->weightDecay : 0) : 0;
  updates[place] = {w, (shrinkage == 0 ? w : w * inTypeOf(w, 1 - shrinkage * rate)) - taken};
}

}  // namespace dodiff::detail
