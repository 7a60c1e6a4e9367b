#include "optimizers/update_rules.hpp"

#include <array>
#include <limits>

#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/build.hpp"
#include "autodiff/graph.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/errors/settings.hpp"
#include "ops/moving_average.hpp"
#include "optimizers/schedule_trial.hpp"

namespace dodiff::detail {
namespace {

SDVariable inTypeOf(In like, In x) { return inType(x, like.dataType()); }

/// One var's step in the making. Its rule is applied to the whole var, or to some rows, or to one and then
/// the other.
class VarStep {
 public:
  VarStep(const SDVariable& w, bool isLazy, const StateSource& states)
      : w_(w), isLazy_(isLazy), states_(states), updates_{{w, w}} {}

  const std::vector<Update>& updates() const { return updates_; }

  /// From now on, the var and its states mean these rows of them.
  void narrowTo(const ReadRows& rows) { rows_ = &rows; }
  bool isLazy() const { return isLazy_; }

  SDVariable var() const { return partOf(w_); }
  SDVariable state(UpdaterState which) const { return partOf(whole(which)); }
  void setVar(const SDVariable& value) { set(w_, value); }

  /// Updates a state of the var's type and shape to `rule(state, others...)`, and returns that.
  template <class Rule, class... Others>
  SDVariable advance(UpdaterState which, const Rule& rule, const Others&... others) {
    const SDVariable value = byParts(rule, state(which), others...);
    set(whole(which), value);
    return value;
  }

  /// Counts the steps in a state. Returns their number with this one, in Float64.
  SDVariable count(UpdaterState which) {
    const SDVariable old = states_(which, {DataType::Int64, {}});
    return cast(updateOf(old).value = old + 1, DataType::Float64);
  }

 private:
  SDVariable whole(UpdaterState which) const { return states_(which, {w_.dataType(), w_.shape()}); }
  SDVariable partOf(const SDVariable& stored) const {
    return rows_ != nullptr ? rows_->from(stored) : stored;
  }

  Update& updateOf(const SDVariable& stored) {
    for (Update& update : updates_) {
      if (&Access::variable(update.variable) == &Access::variable(stored)) return update;
    }
    return updates_.emplace_back(Update{stored, stored});
  }

  void set(const SDVariable& stored, const SDVariable& value) {
    Update& update = updateOf(stored);
    update.value = rows_ != nullptr ? rows_->into(update.value, value) : value;
  }

  SDVariable w_;
  bool isLazy_;
  const StateSource& states_;
  std::vector<Update> updates_;
  const ReadRows* rows_ = nullptr;
};

auto averaging(double decay) {
  return [=](In old, In x) { return movingAverage(old, x, 1 - decay); };
}

auto averagingSquares(double decay) {
  return [=](In old, In x) { return averageSquares(old, x, 1 - decay); };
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

auto overRoots(double epsilon) {
  return [=](In x, In squares) { return overRoot(x, squares, epsilon); };
}

// Each of these returns what to take from the var, given its gradient and the Float64 learning rate.

SDVariable change(const Sgd& sgd, VarStep& step, In g, In rate) {
  if (sgd.momentum == 0) return inTypeOf(g, rate) * g;
  const SDVariable velocity = step.advance(UpdaterState::SgdVelocity, withMomentum(sgd.momentum), g);
  return inTypeOf(g, rate) * (sgd.nesterov ? g + sgd.momentum * velocity : velocity);
}

template <class Family>
  requires requires(Family family) { family.beta1; }
SDVariable change(const Family& adam, VarStep& step, In g, In rate) {
  const SDVariable m = step.advance(UpdaterState::AdamMean, averaging(adam.beta1), g);
  SDVariable v = step.advance(UpdaterState::AdamSquares, averagingSquares(adam.beta2), g);
  if (std::same_as<Family, AmsGrad>) v = step.advance(UpdaterState::AdamLargest, largerSquares, v);

  // Both bias corrections are folded into two scalars. In Float32, 1 - beta2^t would lose half its digits.
  const SDVariable t = step.count(UpdaterState::AdamStep);
  const SDVariable root = sqrt(1 - pow(adam.beta2, t));
  const SDVariable size = rate * root / (1 - pow(adam.beta1, t));
  // SparseAdam adds its epsilon before the correction.
  const SDVariable epsilon = step.isLazy() ? scalarLike(root, adam.epsilon) : adam.epsilon * root;
  return byParts(
      [&](In first, In second) {
        return overRoot(first, second, inTypeOf(first, epsilon)) * inTypeOf(first, size);
      },
      m, v);
}

SDVariable change(const AdaGrad& adaGrad, VarStep& step, In g, In rate) {
  const SDVariable squares = step.advance(UpdaterState::AdaGradSquares, addSquare, g);
  return inTypeOf(g, rate) * byParts(overRoots(adaGrad.epsilon), g, squares);
}

SDVariable change(const RmsProp& rmsProp, VarStep& step, In g, In rate) {
  const SDVariable squares = step.advance(UpdaterState::RmsPropSquares, averagingSquares(rmsProp.decay), g);
  SDVariable direction = byParts(overRoots(rmsProp.epsilon), g, squares);
  if (rmsProp.momentum != 0)
    direction = step.advance(UpdaterState::RmsPropVelocity, withMomentum(rmsProp.momentum), direction);
  return inTypeOf(g, rate) * direction;
}

SDVariable change(const AdaDelta& adaDelta, VarStep& step, In g, In rate) {
  const SDVariable squares = step.advance(UpdaterState::AdaDeltaSquares, averagingSquares(adaDelta.rho), g);
  const auto rescale = [&](In x, In ofSteps, In ofGradients) {
    return rootOfSquares(ofSteps, adaDelta.epsilon) / rootOfSquares(ofGradients, adaDelta.epsilon) * x;
  };
  const SDVariable delta = byParts(rescale, g, step.state(UpdaterState::AdaDeltaSteps), squares);
  step.advance(UpdaterState::AdaDeltaSteps, averagingSquares(adaDelta.rho), delta);
  return inTypeOf(g, rate) * delta;
}

template <class Any>
SDVariable rateOf(const Any& updater, VarStep& step, Graph& graph) {
  if (!updater.schedule) return graph.addConstant(NDArray::scalar(updater.learningRate));
  const SDVariable share = shareOf(updater.schedule, step.count(UpdaterState::ScheduleStep) - 1);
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

std::string describe(const Updater& updater, Graph& graph) {
  constexpr std::array names = {"Adam", "AdamW", "AmsGrad", "Sgd", "AdaGrad", "RmsProp", "AdaDelta"};
  static_assert(names.size() == std::variant_size_v<Updater>);
  std::string text = names.at(updater.index());
  const auto add = [&](std::string_view name, const auto& value) {
    text += fmt::format(", {} {}", name, value);
  };
  const auto addAll = [&](const auto& any) {
    text += fmt::format("{{learningRate {}", any.learningRate);
    if constexpr (requires { any.beta1; }) add("beta1", any.beta1);
    if constexpr (requires { any.beta2; }) add("beta2", any.beta2);
    if constexpr (requires { any.decay; }) add("decay", any.decay);
    if constexpr (requires { any.rho; }) add("rho", any.rho);
    if constexpr (requires { any.epsilon; }) add("epsilon", any.epsilon);
    if constexpr (requires { any.weightDecay; }) add("weightDecay", any.weightDecay);
    if constexpr (requires { any.momentum; }) add("momentum", any.momentum);
    if constexpr (requires { any.nesterov; }) add("nesterov", any.nesterov);
    if (any.schedule) add("schedule", fmt::format("#{:016x}", fingerprintOf(any.schedule, graph)));
  };
  std::visit(addAll, updater);
  return text + '}';
}

bool isModerate(const Updater& updater) {
  const auto check = [](const auto& any) {
    constexpr double leastEpsilon = 1e-12;
    constexpr double mostMomentum = 0.9999;
    bool moderate = true;
    if constexpr (requires { any.epsilon; }) moderate = any.epsilon >= leastEpsilon;
    if constexpr (requires { any.momentum; }) moderate = moderate && any.momentum <= mostMomentum;
    if constexpr (requires { any.beta1; }) moderate = moderate && any.beta1 <= mostMomentum;
    return moderate;
  };
  return std::visit(check, updater);
}

double decayOf(const Updater& updater, double extra) {
  const auto* adamW = std::get_if<AdamW>(&updater);
  return extra + (adamW != nullptr ? adamW->weightDecay : 0);
}

const Schedule& scheduleOf(const Updater& updater) {
  return std::visit([](const auto& any) -> const Schedule& { return any.schedule; }, updater);
}

bool restsOnZero(const Updater& updater) {
  const auto* sgd = std::get_if<Sgd>(&updater);
  return std::holds_alternative<AdaGrad>(updater) || (sgd != nullptr && sgd->momentum == 0);
}

std::pair<std::vector<Update>, SDVariable> addStep(const Updater& updater, const SDVariable& w,
                                                   const VarChange& asked, const StateSource& states) {
  VarStep step(w, asked.isLazy, states);
  const double decay = asked.decay;
  SDVariable rate = std::visit([&](const auto& any) { return rateOf(any, step, graphOf(w)); }, updater);
  if (!asked.rateFactor.empty()) rate *= asked.rateFactor;
  const auto apply = [&](In gradient) {
    const SDVariable taken =
        std::visit([&](const auto& any) { return change(any, step, gradient, rate); }, updater);
    step.setVar((decay == 0 ? step.var() : step.var() * inTypeOf(w, 1 - decay * rate)) - taken);
  };
  if (!asked.whole.empty()) apply(asked.whole);
  if (asked.rows != nullptr) {
    step.narrowTo(*asked.rows);
    apply(asked.rows->slopes);
  }
  return {step.updates(), rate};
}

}  // namespace dodiff::detail
