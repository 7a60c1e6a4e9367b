#include "checker/survey.hpp"

#include <algorithm>

#include "checker/probe.hpp"

namespace dodiff::detail {
namespace {

Verdict verdictOf(const Entry& entry) { return entry.judgement.verdict; }
bool isLost(const Entry& entry) { return verdictOf(entry) == Verdict::Lost; }
bool isConfirmed(const Entry& entry) { return verdictOf(entry) == Verdict::Right && entry.symbolic != 0; }
double errorOf(const Entry& entry) { return std::abs(entry.symbolic - entry.judgement.numerical); }

class Survey {
 public:
  Survey(const Subject& subject, const Origin& origin, std::mt19937_64& random,
         const std::function<void(const Column&)>& take)
      : subject_(subject),
        origin_(origin),
        scales_(subject, origin),
        random_(random),
        take_(take),
        isRowConfirmed_(subject.rows.size()) {}

  bool run(bool looksElsewhere) {
    for (std::size_t segment = 0; segment < subject_.segments.size(); ++segment) {
      const auto [first, count, isByElement] = subject_.segments[segment];
      if (!isByElement) {
        compareAlongDirections(segment);
        continue;
      }
      for (std::size_t input = first; input < first + count; ++input) note(element(segment, input));
    }
    for (int attempt = 0; looksElsewhere && attempt < otherPoints && !open_.empty(); ++attempt)
      retryAt(otherPoint(attempt));
    for (Open& open : open_) {
      excuse(open);
      take_(open.column);
    }
    return isThorough_;
  }

 private:
  /// A column with entries that are lost in rounding.
  struct Open {
    Column column;
    double scale;
    bool isRefutedElsewhere = false;
  };

  /// How much each symbolic slope changes when only its roundings do. Where terms cancel, nothing else is
  /// left of it.
  const std::vector<double>& unsteadiness() {
    if (!unsteadiness_.empty()) return unsteadiness_;
    unsteadiness_.resize(origin_.slopes.size());
    for (int attempt = 0; attempt < 4; ++attempt) {
      std::vector<double> point = origin_.point;
      for (double& x : point) x *= 1 + 4 * doubleEpsilon * randomFactor(random_);
      const std::vector<double> slopes = ifDefined(subject_.slopesAt, point).value_or(origin_.slopes);
      requireAsMany(slopes, origin_.slopes);
      for (std::size_t i = 0; i < slopes.size(); ++i)
        unsteadiness_[i] = std::fmax(unsteadiness_[i], std::abs(slopes[i] - origin_.slopes[i]));
    }
    return unsteadiness_;
  }

  Judgement judged(Probe& probe, std::size_t row) {
    constexpr std::int64_t enoughToShow = 10;
    Line line = probe.line(row, wrong_ >= enoughToShow);
    Judgement judgement = judge(line);
    const bool mayBeResidue =
        (judgement.verdict == Verdict::Wrong || judgement.verdict == Verdict::Lost) &&
        std::abs(judgement.numerical) <= judgement.doubt + std::abs(line.symbolic) / 2 &&
        std::abs(line.symbolic) <= line.precision.tolerance * std::max(line.largestSlope, 1.0);
    if (mayBeResidue && line.symbolic != 0 &&
        probe.spreadOf(unsteadiness(), row) >= std::abs(line.symbolic) / 10) {
      line.symbolic = 0;
      if (const Judgement asZero = judge(line); asZero.verdict == Verdict::Right) judgement = asZero;
    }
    wrong_ += judgement.verdict == Verdict::Wrong ? 1 : 0;
    return judgement;
  }

  /// Of a sum that covers them again, only a disagreement counts. That sum also judges a slope that is not
  /// finite, which in the other rows may be no more than their weight of 0 times an infinity.
  void add(Column& column, Entry entry) const {
    if (subject_.rows[entry.row].onlyRefutes) {
      if (verdictOf(entry) != Verdict::Wrong) return;
    } else if (!std::isfinite(entry.symbolic) && subject_.rows.back().onlyRefutes) {
      entry.judgement.verdict = Verdict::Kink;
    }
    column.entries.push_back(entry);
  }

  Open element(std::size_t segment, std::size_t input) {
    if (!std::isfinite(origin_.point[input])) return {{segment, {{0, input, 0, {Verdict::Kink}}}}, 1};
    Probe probe(subject_, origin_, scales_, {segment, input, {1}});
    Column column{segment, {}};
    for (std::size_t row = 0; row < subject_.rows.size(); ++row)
      add(column, {row, input, probe.symbolic(row), judged(probe, row)});
    return {std::move(column), probe.scale()};
  }

  Verdict note(Open open) {
    const Verdict verdict = open.column.verdict();
    for (const Entry& entry : open.column.entries) {
      if (isConfirmed(entry)) isRowConfirmed_[entry.row] = true;
    }
    if (std::ranges::any_of(open.column.entries, isLost)) {
      open_.push_back(std::move(open));
    } else {
      take_(open.column);
    }
    return verdict;
  }

  // ---- Large variables

  void compareAlongDirections(std::size_t segment) {
    const auto [first, count, isByElement] = subject_.segments[segment];
    constexpr int directions = 4;
    bool conclusive = true;
    bool movedAll = false;
    for (int i = 0; i < directions; ++i) {
      Direction direction = randomDirection(segment, i % 2 == 1);
      // With inputs on a bound, a direction of mixed signs leaves the domain to both sides.
      for (double& rate : direction.rates) rate = conclusive || i != 2 ? rate : std::abs(rate);
      const Verdict verdict = note(along(direction));
      movedAll = movedAll || (verdict == Verdict::Right && std::ranges::count(direction.rates, 0) == 0);
      if (verdict == Verdict::Wrong) return;
      conclusive = conclusive && verdict == Verdict::Right;
    }
    isThorough_ = isThorough_ && movedAll;
    // One element on a kink spoils a whole direction.
    constexpr int samples = 16;
    for (int i = 0; i < samples && !conclusive; ++i) note(element(segment, first + random_() % count));
    for (std::size_t at = first; at < origin_.slopes.size(); at += origin_.point.size()) {
      const auto slopes = std::span(origin_.slopes).subspan(at, count);
      const auto spoilt = std::ranges::find_if_not(slopes, [](double slope) { return std::isfinite(slope); });
      if (spoilt == slopes.end()) continue;
      note(element(segment, first + (spoilt - slopes.begin())));
      break;
    }
  }

  /// In proportion to each element, a step keeps small ones inside their domains, and zeros off their kinks.
  Direction randomDirection(std::size_t segment, bool proportional) {
    const auto [first, count, isByElement] = subject_.segments[segment];
    const double typical = scales_.typical[segment];
    Direction direction{segment, first, {}};
    for (const double x : std::span(origin_.point).subspan(first, count)) {
      const double rate = randomFactor(random_) * (proportional && typical != 0 ? x / typical : 1);
      direction.rates.push_back(std::isfinite(x) ? rate : 0);
    }
    return direction;
  }

  Open along(const Direction& direction) {
    Probe probe(subject_, origin_, scales_, direction);
    Column column{direction.segment, {}};
    for (std::size_t row = 0; row < subject_.rows.size(); ++row) {
      Entry entry{row, std::nullopt, probe.symbolic(row), judged(probe, row)};
      // An error in one element is far smaller beside the whole slope than beside that element's.
      const double ofOne =
          subject_.precision.tolerance * probe.spread(row) / std::sqrt(direction.rates.size());
      const bool isSuspect =
          verdictOf(entry) == Verdict::Right && errorOf(entry) > entry.judgement.doubt + ofOne;
      if (verdictOf(entry) == Verdict::Wrong || isSuspect) {
        Open alone = element(direction.segment, worstElement(direction, entry));
        if (alone.column.verdict() == Verdict::Wrong) return alone;
        // Elements near kinks or poles, each at its own distance, can together feign a smooth slope.
        if (!isSuspect && alone.column.verdict() != Verdict::Lost) entry.judgement.verdict = Verdict::Kink;
      }
      add(column, entry);
    }
    return {std::move(column), probe.scale()};
  }

  /// Halves a direction that is wrong, each time keeping the half with more of the discrepancy.
  std::size_t worstElement(Direction direction, const Entry& entry) const {
    double discrepancy = entry.symbolic - entry.judgement.numerical;
    while (direction.rates.size() > 1) {
      const auto middle = direction.rates.begin() + std::ssize(direction.rates) / 2;
      const Direction front{direction.segment, direction.first, {direction.rates.begin(), middle}};
      const Direction back{
          direction.segment, direction.first + front.rates.size(), {middle, direction.rates.end()}};
      Probe probe(subject_, origin_, scales_, front);
      const double ofFront = probe.symbolic(entry.row) - probe.differenceAt(entry.row, entry.judgement.step);
      const bool inFront = !std::isfinite(ofFront) || std::abs(ofFront) >= std::abs(discrepancy - ofFront);
      discrepancy = inFront ? ofFront : discrepancy - ofFront;
      direction = inFront ? front : back;
    }
    return direction.first;
  }

  // ---- Entries that are lost in rounding

  static constexpr int otherPoints = 5;

  /// A slope that passes through 0 is larger nearby. One in a flat tail is larger nearer to 0, and that of a
  /// power farther from it. That of an input which is tiny beside the others is larger where all are alike.
  std::vector<double> otherPoint(int attempt) {
    std::vector<double> point = origin_.point;
    for (double& x : point) {
      if (attempt == 1) x /= 4;
      if (attempt == 2) x /= 32;
      if (attempt == 4) x = std::copysign(1, x);
    }
    for (const Open& open : open_) {
      if (const auto input = open.column.entries.front().input; input && attempt == 3) point[*input] *= 32;
    }
    for (const Segment& segment : subject_.segments)
      nudge(std::span(point).subspan(segment.first, segment.count), 0.1, random_);
    return point;
  }

  void retryAt(std::vector<double> point) {
    std::optional<Values> values = ifDefined(subject_.valuesAt, point);
    std::optional<std::vector<double>> slopes = values ? ifDefined(subject_.slopesAt, point) : std::nullopt;
    if (!values || !slopes) return;
    requireAsMany(values->outputs, origin_.values.outputs);
    requireAsMany(*slopes, origin_.slopes);
    const Origin other{std::move(point), std::move(*values), std::move(*slopes)};
    const Scales scales(subject_, other);
    for (Open& open : open_) retry(open, other, scales);
    std::erase_if(open_, [&](const Open& open) {
      if (std::ranges::any_of(open.column.entries, isLost)) return false;
      take_(open.column);
      return true;
    });
  }

  void retry(Open& open, const Origin& other, const Scales& scales) {
    const std::optional<std::size_t> input = open.column.entries.front().input;
    if (!input || !std::isfinite(other.point[*input])) return;
    Probe probe(subject_, other, scales, {open.column.segment, *input, {1}});
    for (Entry& entry : open.column.entries) {
      const double there = std::abs(probe.symbolic(entry.row));
      const double here = std::abs(entry.symbolic);
      const bool isClearer =
          there > 2 * here || there / scales.rows[entry.row].size > 2 * here / scales_.rows[entry.row].size;
      if (!isLost(entry) || !agrees(entry) || here == 0 || !isClearer) continue;
      const Verdict verdict = judge(probe.line(entry.row, false)).verdict;
      if (verdict == Verdict::Right) entry.judgement.verdict = verdict;
      if (verdict == Verdict::Wrong) open.isRefutedElsewhere = true;
    }
  }

  /// With room for a fluke among very many entries.
  bool agrees(const Entry& entry) const {
    return errorOf(entry) <=
           3 * entry.judgement.doubt + subject_.precision.tolerance * std::abs(entry.symbolic);
  }

  /// If the column's confirmed entries fade away, as in the tails of a curve that is fitted to data, the
  /// largest; else 0.
  static double peakOf(const Column& column) {
    std::vector<double> sizes;
    for (const Entry& entry : column.entries) {
      if (isConfirmed(entry)) sizes.push_back(std::abs(entry.symbolic));
    }
    return sizes.size() > 2 && std::ranges::min(sizes) < std::ranges::max(sizes) / 100
               ? std::ranges::max(sizes)
               : 0;
  }

  /// An entry needs no digits of its own if it is no more than the rounding of the largest. Nor does it in a
  /// tail, if it is right to the tolerance of the peak.
  void excuse(Open& open) const {
    if (open.isRefutedElsewhere) return;
    const double peak = peakOf(open.column);
    const double tolerance = subject_.precision.tolerance;
    const double largest =
        std::max(std::min(steepest_, strongest_ / open.scale), subject_.leastSize / open.scale);
    const bool isTall = subject_.rows.size() > origin_.point.size();
    for (Entry& entry : open.column.entries) {
      const double doubt = entry.judgement.doubt;
      const bool isResidue =
          std::abs(entry.symbolic) <= 1000 * doubleEpsilon * largest &&
          errorOf(entry) + doubt <= tolerance * largest &&
          (agrees(entry) || std::abs(entry.judgement.numerical) <= std::max(doubt, doubleEpsilon * largest));
      const bool isInTail =
          (isTall || isRowConfirmed_[entry.row]) && agrees(entry) && doubt <= tolerance * peak;
      if (!isLost(entry) || !(isResidue || isInTail)) continue;
      entry.judgement.verdict = Verdict::Right;
      entry.isTooSmall = true;
    }
  }

  const Subject& subject_;
  const Origin& origin_;
  Scales scales_;
  double steepest_ = std::ranges::max(scales_.rows, {}, &Scales::OfRow::slope).slope;
  double strongest_ = std::ranges::max(scales_.rows, {}, &Scales::OfRow::effect).effect;
  std::mt19937_64& random_;
  const std::function<void(const Column&)>& take_;
  std::vector<bool> isRowConfirmed_;
  std::vector<Open> open_;
  std::vector<double> unsteadiness_;  // empty until it is needed
  std::int64_t wrong_ = 0;
  bool isThorough_ = true;
};

}  // namespace

Verdict Column::verdict() const {
  for (const Verdict verdict : {Verdict::Wrong, Verdict::Lost, Verdict::Kink}) {
    if (std::ranges::count(entries, verdict, verdictOf) != 0) return verdict;
  }
  return Verdict::Right;
}

const Entry& Column::telling() const {
  const Verdict shown = verdict();
  const auto found = std::ranges::find_if(entries, [&](const Entry& entry) {
    return verdictOf(entry) == shown && (shown != Verdict::Right || entry.symbolic != 0);
  });
  return found == entries.end() ? entries.front() : *found;
}

bool survey(const Subject& subject, const Origin& origin, bool looksElsewhere, std::mt19937_64& random,
            const std::function<void(const Column&)>& take) {
  return Survey(subject, origin, random, take).run(looksElsewhere);
}

}  // namespace dodiff::detail
