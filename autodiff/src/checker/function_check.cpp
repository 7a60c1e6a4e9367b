// Checking the derivatives of plain functions.

#include <algorithm>
#include <chrono>
#include <set>

#include "checker/tally.hpp"
#include "linalg/errors/call_site.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff {

using namespace detail;

namespace {

using Numbers = std::vector<double>;

void requireUsable(const Numbers& at, const GradCheckOptions& options) {
  if (at.empty()) fail("the point has no inputs");
  const auto spoilt = std::ranges::find_if_not(at, [](double x) { return std::isfinite(x); });
  if (spoilt != at.end()) fail("input {} of the point is {}", spoilt - at.begin(), *spoilt);
  if (options.order != 1)
    fail("a plain function has order 1 alone; for its Hessian, give checkJacobian its gradient");
  if (options.training || options.variables.list() || !options.exempt.empty())
    fail("`training`, `variables` and `exempt` are for graphs, not for plain functions");
}

Numbers calledAtOrigin(const VectorFunction& function, std::string_view name, const Numbers& at) {
  try {
    return function(at);
  } catch (const std::exception& error) {
    fail("{} throws at the point itself: {}", name, error.what());
  } catch (...) {
    if (!std::current_exception()) throw;  // the thread is being cancelled
    fail("{} throws at the point itself", name);
  }
}

class FunctionCheck {
 public:
  /// `name` is that of the derivative: "gradient" or "jacobian".
  FunctionCheck(const VectorFunction& f, const VectorFunction& derivative, std::string_view name,
                const Numbers& at)
      : f_(f),
        derivative_(derivative),
        name_(name),
        origin_{at, {call(at)}, calledAtOrigin(derivative, name, at)} {
    if (outputs() == 0) fail("f returned no outputs");
    if (origin_.slopes.size() == outputs() * inputs()) return;
    if (name == "gradient")
      fail("gradient returned {} numbers for {} inputs", origin_.slopes.size(), inputs());
    fail("jacobian returned {} numbers, but {} outputs by {} inputs make {}", origin_.slopes.size(),
         outputs(), inputs(), outputs() * inputs());
  }

  GradCheckFindings run(const GradCheckOptions& options) {
    Subject subject{.valuesAt = [&](const Numbers& point) { return ++calls_, Values{f_(point)}; },
                    .slopesAt = derivative_,
                    .segments = {{0, inputs(), options.everyElement || inputs() <= fewElements || isCheap()}},
                    .rows = {},
                    .weights = Numbers(outputs(), 1),
                    .precision = {doubleEpsilon, toleranceOf(options, 1e-6), singleEpsilon}};
    for (std::size_t i = 0; i < outputs(); ++i) subject.rows.push_back({{i}});
    tolerance_ = subject.precision.tolerance;
    std::mt19937_64 random(options.seed);
    const bool isThorough = survey(subject, origin_, true, random, [&](const Column& column) {
      for (const Entry& entry : column.entries) add(entry);
    });

    GradCheckFindings found = tally_.findings();
    found.calls = calls_;
    found.tooSmall = tooSmall_;
    found.pattern = patternWith(found);
    found.gaps = gapsOf(found);
    if (!isThorough && found.gaps.empty())
      found.gaps.emplace_back(
          "kinks or bounds spoil the random directions, so only a few inputs were checked");
    return found;
  }

 private:
  std::size_t inputs() const { return origin_.point.size(); }
  std::size_t outputs() const { return origin_.values.outputs.size(); }

  Numbers call(const Numbers& at) {
    const auto start = std::chrono::steady_clock::now();
    Numbers values = calledAtOrigin(f_, "f", at);
    fastest_ = std::min<Seconds>(fastest_, std::chrono::steady_clock::now() - start);
    ++calls_;
    return values;
  }

  /// Whether five calls for each input take ten seconds at most. A first call may be slow for a cold cache.
  bool isCheap() {
    if (inputs() > manyElements) return false;
    const auto fits = [&] { return 5 * inputs() * fastest_ <= Seconds(10); };
    for (int attempt = 0; attempt < 2 && !fits(); ++attempt) call(origin_.point);
    return fits();
  }

  void add(const Entry& entry) {
    const Verdict verdict = entry.judgement.verdict;
    GradComparison comparison = comparisonOf(entry);
    comparison.variable = name_;
    if (entry.input) {
      comparison.index = {static_cast<std::int64_t>(*entry.input)};
      if (name_ == "jacobian") comparison.index->insert(comparison.index->begin(), entry.row);
    } else if (name_ == "jacobian") {
      comparison.output = fmt::format("row {}", entry.row);
    }
    tally_.add(comparison, verdict);
    tooSmall_ += entry.isTooSmall ? 1 : 0;
    if (verdict == Verdict::Kink && std::isnan(entry.symbolic) && entry.input && !firstNan_)
      firstNan_ = comparison;
    if (verdict == Verdict::Lost && !firstLost_) firstLost_ = comparison;
    if (verdict == Verdict::Right && entry.symbolic == 0) ++zeros_;
    if (verdict == Verdict::Wrong) {
      wrongRows_.insert(entry.row);
      wrongColumns_.insert(entry.input);
    }
    isByElement_ = isByElement_ && entry.input;
    if (entry.input && (verdict == Verdict::Right || verdict == Verdict::Wrong)) {
      const auto [numerical, doubt] = std::pair(entry.judgement.numerical, entry.judgement.doubt);
      const double mirrored = origin_.slopes[*entry.input * outputs() + entry.row];
      isTransposed_ =
          isTransposed_ && std::abs(mirrored - numerical) <= doubt + tolerance_ * std::abs(numerical);
    }
  }

  /// Where the wrong entries are, before what the tally has found of their values.
  std::string patternWith(const GradCheckFindings& found) const {
    if (found.wrong < 2 || !isByElement_ || std::min(inputs(), outputs()) == 1) return found.pattern;
    if (isTransposed_) return "the Jacobian is transposed: it must be [outputs, inputs], row by row";
    std::string place;
    if (wrongRows_.size() == 1) place = fmt::format("all wrong entries are in row {}", *wrongRows_.begin());
    if (wrongColumns_.size() == 1)
      place = fmt::format("all wrong entries are in column {}", wrongColumns_.begin()->value_or(0));
    return place + (place.empty() || found.pattern.empty() ? "" : ", and ") + found.pattern;
  }

  std::vector<std::string> gapsOf(const GradCheckFindings& found) const {
    const Numbers& values = origin_.values.outputs;
    const auto spoilt = std::ranges::find_if_not(values, [](double y) { return std::isfinite(y); });
    if (spoilt != values.end()) {
      return {fmt::format("{} is {} at the point itself",
                          outputs() == 1 ? "f" : fmt::format("output {}", spoilt - values.begin()), *spoilt)};
    }
    std::vector<std::string> gaps;
    if (firstLost_) gaps.push_back(gapOfLost(*firstLost_, found.lostInRounding));
    if (firstNan_) gaps.push_back(placeOf(*firstNan_) + " is NaN, on a kink or at the edge of the domain");
    // The zeros of a sparse Jacobian say nothing of its other entries.
    if (found.atKinks > found.checked - (outputs() == 1 ? 0 : zeros_))
      gaps.emplace_back("most derivatives have no verdict; check at a point that is off the kinks");
    return gaps;
  }

  using Seconds = std::chrono::duration<double>;

  const VectorFunction& f_;
  const VectorFunction& derivative_;
  std::string_view name_;
  std::int64_t calls_ = 0;
  Seconds fastest_ = Seconds::max();
  Origin origin_;
  double tolerance_ = 0;

  Tally tally_;
  std::optional<GradComparison> firstLost_;
  std::optional<GradComparison> firstNan_;
  std::int64_t zeros_ = 0;
  std::int64_t tooSmall_ = 0;
  std::set<std::size_t> wrongRows_;
  std::set<std::optional<std::size_t>> wrongColumns_;
  bool isByElement_ = true;
  bool isTransposed_ = true;
};

GradCheckReport check(const CallSite& site, const VectorFunction& f, const VectorFunction& derivative,
                      std::string_view name, const Numbers& at, const GradCheckOptions& options) {
  return located(site, [&] {
    if (!f || !derivative) fail("{} is an empty function", f ? name : "f");
    requireUsable(at, options);
    return GradCheckReport(FunctionCheck(f, derivative, name, at).run(options));
  });
}

}  // namespace

GradCheckReport checkGradients(const ScalarFunction& f, const VectorFunction& gradient, const Numbers& at,
                               const GradCheckOptions& options, std::source_location location) {
  const VectorFunction wrapped = [&](const Numbers& point) { return Numbers{f(point)}; };
  return check({"checkGradients", location}, f ? wrapped : nullptr, gradient, "gradient", at, options);
}

GradCheckReport checkJacobian(const VectorFunction& f, const VectorFunction& jacobian, const Numbers& at,
                              const GradCheckOptions& options, std::source_location location) {
  return check({"checkJacobian", location}, f, jacobian, "jacobian", at, options);
}

}  // namespace dodiff
