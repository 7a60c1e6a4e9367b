// Whatever is asked of the API, it does that or throws an Error. DODIFF_MISUSE_SEEDS=FIRST-END tries more.

#include <algorithm>
#include <cstdlib>

#include "hostile/memory_cap.hpp"
#include "hostile/mischief.hpp"
#include "op_table/table.hpp"

namespace {

std::pair<std::uint64_t, std::uint64_t> seeds(std::uint64_t usualCount) {
  const char* given = std::getenv("DODIFF_MISUSE_SEEDS");
  if (given == nullptr) return {0, usualCount};
  const std::string range = given;
  return {std::stoull(range), std::stoull(range.substr(range.find('-') + 1))};
}

bool works(const std::function<void()>& action) { return errorOf(action).empty(); }

/// Where both evaluators give a value, it is the same. Returns whether the plan gave one.
bool evaluates(const SDVariable& y, const Arrays& feeds) {
  NDArray reference;
  NDArray planned;
  const bool hasReference = works([&] { reference = evaluateReference({y}, feeds).front(); });
  const bool isPlanned = works([&] { planned = y.eval(feeds); });
  const bool mayHaveDrawn = y.sameDiff().hasVariable("dodiff/runs");
  if (hasReference && isPlanned && !mayHaveDrawn) {
    const Report report = roughly(planned, reference);
    INFO((report.passed() ? "" : y.sameDiff().summary()));
    CHECK(report);
  }
  return isPlanned;
}

/// Runs y, and its gradient. Returns whether the plan gave a value for y.
bool runs(const SDVariable& y, const SDVariable& x, const Arrays& feeds) {
  if (!isQuick(y)) return false;
  SDVariable gradient;
  if (works([&] { gradient = grad(y, x); }) && isQuick(gradient)) evaluates(gradient, feeds);
  return evaluates(y, feeds);
}

/// Makes the op again through the registry, as a saved model does, but with an argument or attribute wrong.
SDVariable remade(const DifferentialFunction& op, SameDiff& sd, Mischief& m) {
  SDVariables arguments = op.args();
  Attributes attributes = op.attributes();
  const SDVariables all = sd.variables();
  const auto place = static_cast<std::ptrdiff_t>(m.below(arguments.size()));
  if (attributes.empty() || m.chance(30)) {
    const std::size_t kind = m.below(4);
    if (kind == 0) arguments.resize(place);
    if (kind == 1) arguments.push_back(m.oneOf(all));
    if (kind == 2) arguments[place] = m.oneOf(all);
    if (kind == 3) arguments[place] = sd.constant(m.array());
  } else {
    Attribute& value = std::next(attributes.begin(), m.below(attributes.size()))->second;
    auto* list = std::get_if<std::vector<std::int64_t>>(&value);
    Attribute fresh = m.attribute();
    while (fresh.index() != value.index() && m.chance(95)) fresh = m.attribute();
    if (list != nullptr && !list->empty() && m.chance(70)) {
      (*list)[m.below(list->size())] = m.flag() ? m.size() : static_cast<std::int64_t>(m.below(all.size()));
    } else {
      value = fresh;
    }
  }
  const OpDefinition* definition = builtInOps().find(op.opName());
  if (definition == nullptr) definition = builtInOps().find("custom_gradient");
  return sd.addOp(definition->factory(arguments, attributes)).outputVariable();
}

}  // namespace

TEST_CASE("random misuse of the API gives an Error") {
  const MemoryCap cap(rlim_t{4} << 30U);  // so that a huge array is refused on any machine
  std::vector<Misuse> misuses = opMisuses();
  std::ranges::copy(graphMisuses(), std::back_inserter(misuses));
  int refused = 0;
  int computed = 0;
  const auto [first, end] = seeds(400);
  for (std::uint64_t seed = first; seed < end; ++seed) {
    Mischief m(seed);
    for (int call = 0; call < 100; ++call) {
      const std::size_t which = m.below(misuses.size());
      CAPTURE(seed, call, which);
      const std::size_t count = m.sd.variables().size();
      const SDVariable x = m.variable();
      const bool worked = works([&] { misuses[which].call(m, x); });
      if (!worked && misuses[which].isOneCall) CHECK(m.sd.variables().size() == count);
      refused += worked ? 0 : 1;
      if (worked && m.sd.variables().size() > count)
        computed += runs(m.sd.variables().back(), x, m.feeds()) ? 1 : 0;
      m.takeStock();
    }
  }
  // So that neither the guards nor the kernels behind them go untried.
  CHECK(refused > 10 * static_cast<int>(end - first));
  CHECK(computed > 10 * static_cast<int>(end - first));
}

TEST_CASE("an op that is made with a wrong argument or attribute runs, or gives an Error") {
  const std::vector<Row> rows = allRows();
  int computed = 0;
  const auto [first, end] = seeds(20);
  for (std::uint64_t seed = first; seed < end; ++seed) {
    Mischief m(seed);
    for (const Row& row : rows) {
      CAPTURE(seed, row.name);
      Instance instance(row, m.oneOf(row.types), m.oneOf(row.cases), m.choice<Leaves>(2));
      instance.resultAndGradients();
      const SDVariables results = instance.sd.variables(VariableType::Array);
      for (int attempt = 0; attempt < 8; ++attempt) {
        const DifferentialFunction& op = *(m.flag() ? instance.result : m.oneOf(results)).creator();
        CAPTURE(attempt, op.opName());
        SDVariable y;
        const std::size_t count = instance.sd.variables(VariableType::Array).size();
        if (works([&] { y = remade(op, instance.sd, m); })) {
          computed += runs(y, instance.inputs[0], instance.feeds) ? 1 : 0;
        } else {
          CHECK(instance.sd.variables(VariableType::Array).size() == count);
        }
      }
    }
  }
  CHECK(computed > 100 * static_cast<int>(end - first));
}
