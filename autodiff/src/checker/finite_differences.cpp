// A ladder of steps grows or shrinks until an estimate confirms the symbolic slope to the tolerance. If none
// does, the sharpest estimate that can be trusted decides. Two things make an estimate look sharp and be
// false:
// - Long steps stride over a narrow feature, such as a pulse or a ripple. Shorter steps contradict them.
// - Short steps stay on one of the stairs that rounding makes inside the function. Far below 0, they
//   do not move the erf of x * (1 + erf(x)), and give a clean but wrong slope. Longer steps turn suddenly
//   rough.

#include "checker/finite_differences.hpp"

#include <algorithm>
#include <optional>

#include "checker/features.hpp"

namespace dodiff::detail {
namespace {

/// How many times its uncertainty an estimate may be off.
constexpr double margin = 4;

/// So many shorter steps must have shown the noise before an estimate may contradict anything.
constexpr std::size_t witnesses = 2;

double doubtOf(const Estimate& estimate) { return margin * estimate.uncertainty(); }

bool isSmooth(const Estimate& estimate) {
  return estimate.uncertainty() * estimate.step <= estimate.change / 100;
}

bool contradict(const Estimate& a, const Estimate& b) {
  return std::abs(a.value - b.value) > 3 * (doubtOf(a) + doubtOf(b));
}

Judgement as(Verdict verdict, const Estimate& by) { return {verdict, by.value, doubtOf(by), by.step}; }

/// At about a twentieth of the inputs' size.
Rung farRung(const Line& line) { return line.rung(std::max(line.longest - 2, 1)); }

class Ladder {
 public:
  Ladder(const Line& line, int first) : line_(line), first_(first) {
    tableau_.addLonger(line.rung(first));
    grow();
  }

  Judgement climb() {
    while (!settled_ && longerStepsHelp()) grow();
    while (!settled_ && shorterStepsHelp()) shrink();
    // These help only where more is rounded inside the function than its values show.
    while (!settled_ && mayGrow()) grow();
    return settled_ ? *settled_ : conclusion();
  }

 private:
  const std::vector<Rung>& rungs() const { return tableau_.rungs(); }
  const Estimate& best() const { return estimates_[best_]; }

  // ---- Choosing the steps

  void grow() {
    tableau_.addLonger(line_.rung(first_ + static_cast<int>(rungs().size())));
    weigh();
  }

  void shrink() {
    tableau_.addShorter(line_.rung(--first_));
    weigh();
  }

  bool mayGrow() const {
    return first_ + std::ssize(rungs()) <= line_.longest && std::isfinite(rungs().back().largestChange());
  }

  bool longerStepsHelp() const {
    const bool isTooLong =
        best().roughness() > 100 * best().noise && !(best().uncertainty() < std::abs(best().value) / 10);
    const bool mayHide = rungs().size() > 3 && !isResolved(best());
    return mayGrow() && !isTooLong && !mayHide && tableau_.uncertaintyAtTop() <= 3 * best().uncertainty();
  }

  bool shorterStepsHelp() const {
    if (first_ <= line_.shortest) return false;
    if (!isResolved(best()) && !isExplored()) return true;
    const Estimate& finest = estimates_.front();
    // Far from the origin, the values and their rounding may be much larger than they are at shorter steps.
    const double noise = std::min(finest.noise, 2 * line_.precision.epsilon * line_.size / finest.step);
    if (!isTrusted_[best_]) return best_ < witnesses || !(finest.moved && finest.roughness() < 8 * noise);
    if (agrees(best())) return 2 * stepRatio * noise < best().uncertainty();
    return best_ < witnesses || !(noise > distance(best()));
  }

  // ---- Which estimates to trust

  double magnitude() const { return std::max(line_.size, line_.effect); }

  /// The height of a stair, beside the size of what may have been rounded.
  double shareOf(double stair) const {
    return stair / std::fmax(magnitude(), 20 * farRung(line_).largestChange());
  }

  /// Whether it may be the function's own, as that of floor is.
  bool isHigh(double stair) const { return shareOf(stair) > 1e-5; }

  /// The most that rounding hides from a function whose terms are of the size of its values, its inputs or 1.
  double mostHidden() const { return 64 * line_.precision.epsilon * std::max(magnitude(), line_.reach); }

  /// Whether its samples are as smooth as rounding lets them be. What is rougher may be a narrow feature,
  /// which long steps would take for noise and dilute.
  bool isResolved(const Estimate& estimate) const {
    const double rounding = 1e4 * estimate.noise + 30 * line_.precision.epsilon * magnitude() / estimate.step;
    return std::max(estimate.roughness(), estimate.seenNoise) <= rounding;
  }

  /// Whether the steps have gone below any such feature, or as far down as they can.
  bool isExplored() const {
    const std::vector<Estimate>& all = tableau_.estimates();
    return first_ <= line_.shortest || (all.size() > witnesses && isResolved(all[witnesses]));
  }

  bool deservesTrust(std::size_t i) const {
    const Estimate& estimate = estimates_[i];
    const double rough = (estimate.uncertainty() - estimate.noise) * estimate.step;
    if (rough <= 1e4 * line_.precision.epsilon * magnitude()) return std::isfinite(rough);
    for (std::size_t finer = witnesses; finer < i; ++finer) {
      if (isTrusted_[finer] && contradict(estimates_[finer], estimate)) return false;
    }
    return isSmooth(estimate);
  }

  void weigh() {
    estimates_ = tableau_.estimates();
    stairs_ = stairsOf(tableau_, mostHidden());
    if (stairs_ > std::max(mostHidden(), estimates_.back().change / 20) && isHigh(stairs_))
      stairs_ = 0;  // one jump
    isTrusted_.assign(estimates_.size(), false);
    const bool isSpike = isOnSpike(tableau_);
    best_ = 0;
    for (std::size_t i = 0; i < estimates_.size(); ++i) {
      estimates_[i].seenNoise = std::max(estimates_[i].seenNoise, stairs_ / estimates_[i].step);
      isTrusted_[i] = !isSpike && deservesTrust(i);
      // Of two estimates that are both amply sharp, that by the shorter steps is the safer.
      const bool isAmple = best_ >= witnesses && doubtOf(best()) < allowance(best()) / 1000;
      const bool isBetter = !isAmple && estimates_[i].uncertainty() < best().uncertainty();
      if (isTrusted_[i] == isTrusted_[best_] ? isBetter : isTrusted_[i]) best_ = i;
    }
    settled_ = earlyVerdict();
  }

  // ---- The verdict

  double distance(const Estimate& estimate) const { return std::abs(line_.symbolic - estimate.value); }

  double allowance(const Estimate& estimate) const {
    return line_.precision.tolerance * std::max(std::abs(estimate.value), line_.leastScale);
  }

  bool agrees(const Estimate& estimate) const {
    return std::isfinite(doubtOf(estimate)) && distance(estimate) <= allowance(estimate) + doubtOf(estimate);
  }

  /// Whether the symbolic slope is within the tolerance of every slope that the estimate leaves possible.
  /// Beside a slope of 0 no estimate is sharp, so that is held against the curvature.
  bool confirms(const Estimate& estimate) const {
    if (line_.symbolic != 0) return distance(estimate) + doubtOf(estimate) <= allowance(estimate);
    return estimate.moved && agrees(estimate) &&
           doubtOf(estimate) <= line_.precision.tolerance * estimate.change / estimate.step;
  }

  std::optional<Judgement> earlyVerdict() const {
    const Estimate& finest = tableau_.estimates().front();
    if (isOnKink(tableau_)) return as(Verdict::Kink, finest);
    if (line_.symbolic == 0 && !finest.moved && finest.value == 0 && isHigh(firstChange(tableau_)))
      return as(Verdict::Right, finest);
    const bool mayBeRight = agrees(best()) || !isSmooth(best());
    for (std::size_t i = 0; i < estimates_.size(); ++i) {
      if (mayBeRight && isTrusted_[i] && (isExplored() || isResolved(estimates_[i])) &&
          confirms(estimates_[i]))
        return as(Verdict::Right, estimates_[i]);
      const Estimate& onStair = tableau_.estimates()[i];
      if (stairs_ != 0 && confirms(onStair) && isSmooth(onStair) && isHigh(stairs_))
        return as(Verdict::Right, onStair);
    }
    if (line_.isHasty && doubtOf(best()) < std::abs(best().value) / 100 && refutes())
      return as(Verdict::Wrong, best());
    return std::nullopt;
  }

  /// Whether the best estimate rules the symbolic slope out.
  bool refutes() const {
    if (!isTrusted_[best_] || best().branched || (best_ < witnesses && first_ > line_.shortest)) return false;
    // The differences of x^1.1 at 0 go to their limit too slowly for any step to get there.
    const Estimate& longer = estimates_[std::min(best_ + 2, estimates_.size() - 1)];
    if (best().isOneSided && std::abs(longer.value - best().value) > distance(best()) / 10) return false;
    // Noise that was only seen may be twice as large, and outputs that have not moved may hide a slope in
    // theirs.
    double hidden = best().seenNoise + line_.precision.epsilon * line_.size / best().step;
    if (!best().moved) hidden += mostHidden() / rungs().back().step + 1e-5 * steepestSecant(rungs());
    const double doubt = doubtOf(best()) + margin * hidden;
    if (!std::isfinite(line_.symbolic)) {
      const double scale =
          std::max({std::abs(best().value), line_.largestSlope, 1e-6 * line_.size / line_.reach});
      return line_.isDefined && doubt <= scale / 1000;
    }
    // A symbolic slope has the rounding of the larger ones that may have cancelled in it.
    return distance(best()) > allowance(best()) + doubt + 1000 * doubleEpsilon * line_.largestSlope;
  }

  /// Whether shorter steps side with the symbolic slope, and contradict the best estimate. One that is merely
  /// blunter contradicts nothing. Nor do steps count that stay on a stair which is surely one of rounding.
  bool isDisputed() const {
    if (stairs_ != 0 && shareOf(stairs_) <= 8 * line_.precision.coarsest) return false;
    return std::ranges::any_of(std::span(tableau_.estimates()).first(best_), [&](const Estimate& finer) {
      return agrees(finer) && contradict(finer, best());
    });
  }

  /// Whether the best estimate is sharp enough for its agreement to mean something.
  bool isSharp() const {
    if (line_.symbolic != 0) return isTrusted_[best_] && doubtOf(best()) <= 1.5 * allowance(best());
    const double scale = std::max(line_.largestSlope, steepestSecant(std::span(rungs()).subspan(best_)));
    return !isOnSpike(tableau_) &&
           (doubtOf(best()) <= line_.precision.tolerance * scale ||
            best().uncertainty() <=
                100 * (best().noise + line_.precision.epsilon * line_.size / best().step));
  }

  Judgement conclusion() const {
    const bool isBroken =
        showsKink(tableau_, isTrusted_[best_] ? best_ : estimates_.size()) || isOnJump(tableau_, line_.size);
    if (isBroken || !std::isfinite(best().uncertainty())) return as(Verdict::Kink, best());
    if (refutes() && !isDisputed()) return as(Verdict::Wrong, best());
    if (agrees(best()) && isSharp()) return as(Verdict::Right, best());
    const bool isAtEdge = !rungs().front().isTwoSided() && !(isTrusted_[best_] && agrees(best()));
    return as(best().branched || isAtEdge || !std::isfinite(line_.symbolic) ? Verdict::Kink : Verdict::Lost,
              best());
  }

  const Line& line_;
  Tableau tableau_;
  int first_;                        // the number of the first rung
  double stairs_ = 0;                // their height
  std::vector<Estimate> estimates_;  // the tableau's, with the noise of the stairs
  std::vector<bool> isTrusted_;
  std::size_t best_ = 0;  // the sharpest of the trusted estimates, or of all if there is none
  std::optional<Judgement> settled_;
};

bool isStill(const Rung& rung) { return !rung.moved() && std::isfinite(rung.largestChange()); }

/// Whether the function varies to both sides, but only in its last few digits, as 1e14 + sin(x) does. A flat
/// tail varies to one side, and rounding alone shows at short steps too.
bool isDrowned(const Line& line) {
  const Rung longest = line.rung(line.longest);
  const double roundings = longest.largestChange() / std::max(longest.left.rounding, longest.right.rounding);
  if (!isStill(line.rung(0)) || !(roundings > 2 && roundings < 1000)) return false;
  const Rung next = line.rung(line.longest - 1);  // the longest may land level with the origin, over a crest
  return (longest.left.moved || next.left.moved) && (longest.right.moved || next.right.moved);
}

Judgement judgeBySteps(const Line& line) {
  // Most entries of a sparse Jacobian end here. The long step shows a slope that rounding hides from the
  // short one.
  if (line.symbolic == 0 && isStill(line.rung(0))) {
    // At the centre of a narrow wave, both sides of a long step are level with the origin.
    if (line.unit < 0 && line.rung(line.unit).moved()) return Ladder(line, line.unit).climb();
    if (const Rung far = farRung(line); isStill(far)) {
      const double doubt = std::max(far.left.rounding, far.right.rounding) / far.step;
      return {line.isDefined ? Verdict::Right : Verdict::Kink, 0, doubt, far.step};
    }
  }
  return Ladder(line, 0).climb();
}

}  // namespace

Judgement judge(const Line& line) {
  Judgement judgement = judgeBySteps(line);
  // A slope of 0 agrees with any estimate that is blunt enough.
  const bool isBlunt = judgement.doubt > line.precision.tolerance * line.largestSlope;
  if (judgement.verdict == Verdict::Right && line.symbolic == 0 && isBlunt && isDrowned(line))
    judgement.verdict = Verdict::Lost;
  return judgement;
}

}  // namespace dodiff::detail
