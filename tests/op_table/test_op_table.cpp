#include <algorithm>
#include <set>

#include "op_table/table.hpp"

namespace {

void forEachCase(const std::function<void(const Row&, DataType, const Samples&)>& test) {
  for (const Row& row : allRows()) {
    for (const DataType type : row.types) {
      for (const Samples& samples : row.cases) {
        CAPTURE(row.name, type, samples.front().shape, samples.back().shape);
        test(row, type, samples);
      }
    }
  }
}

std::int64_t elementCount(const Samples& samples) {
  std::int64_t count = 0;
  for (const Sample& sample : samples) count += sample.shape.elementCount();
  return count;
}

constexpr std::int64_t small = 200;

}  // namespace

TEST_CASE("every registered op has a row, whose graph holds it") {
  std::set<std::string> covered;
  for (const Row& row : allRows()) {
    const Instance instance(row, row.types.at(0), row.cases.at(0), Leaves::KnownSizes);
    for (const SDVariable& variable : instance.sd.variables()) {
      if (variable.creator() != nullptr && variable.creator()->opName() == row.name) covered.insert(row.name);
    }
  }
  CHECK(std::vector(covered.begin(), covered.end()) == builtInOps().opNames());
}

TEST_CASE("each op's plan agrees with the reference evaluator, in values and gradients") {
  const Leaves leaves = GENERATE(Leaves::KnownSizes, Leaves::UnknownSizes, Leaves::Constants);
  forEachCase([&](const Row& row, DataType type, const Samples& samples) {
    if (leaves != Leaves::KnownSizes && elementCount(samples) > small) return;
    Instance known(row, type, samples, Leaves::KnownSizes);
    const std::vector<NDArray> expected =
        evaluateReference(known.resultAndGradients(), known.feeds, {.training = true});
    CHECK(expected[0].shape() == known.result.shape());

    Instance instance(row, type, samples, leaves);
    const SDVariables outputs = instance.resultAndGradients();
    TestCase test(instance.result);
    for (std::size_t i = 0; i < expected.size(); ++i)
      test.expected(outputs[i], expected[i], roundingOf(expected[i]));
    CHECK(test.feeds(instance.feeds).training().noGradientCheck().run());
  });
}

TEST_CASE("each op makes itself again on other arguments") {
  forEachCase([](const Row& row, DataType type, const Samples& samples) {
    if (&samples != row.cases.data() || type != row.types.back()) return;
    Instance instance(row, type, samples, Leaves::UnknownSizes);
    const SDVariables originals = instance.resultAndGradients();
    std::vector<std::pair<SDVariable, SDVariable>> pairs;
    for (const SDVariable& leaf : instance.sd.variables(VariableType::PlaceHolder))
      pairs.emplace_back(leaf, identityOf(leaf));
    const SDVariables copies = substitute(originals, pairs);
    const std::vector<NDArray> expected = evaluateReference(originals, instance.feeds, {.training = true});
    const std::vector<NDArray> given = evaluateReference(copies, instance.feeds, {.training = true});
    for (std::size_t i = 0; i < copies.size(); ++i) CHECK(allClose(given[i], expected[i], {0, 0}));

    // So that no built-in op goes by the wrapper for users' ops.
    const DifferentialFunction* original = originals[0].creator();
    const DifferentialFunction* copy = copies[0].creator();
    CHECK((original == nullptr || (copy != original && typeid(*copy) == typeid(*original))));
  });
}

TEST_CASE("each op passes the gradient check at orders 1 and 2") {
  const Leaves leaves = GENERATE(Leaves::KnownSizes, Leaves::UnknownSizes);
  std::set<std::string> checked;
  forEachCase([&](const Row& row, DataType type, const Samples& samples) {
    // Single precision is checked in double too, so one case of it is enough.
    const bool isWide = type == DataType::Float64 || type == DataType::Complex128;
    const bool isFirst = &samples == row.cases.data() && leaves == Leaves::KnownSizes;
    if (type < DataType::Float32 || (!isWide && !isFirst) || elementCount(samples) > small) return;
    const Instance instance(row, type, samples, leaves);
    if (!isDifferentiable(instance.result)) return;
    const GradCheckReport report =
        checkGradients(instance.result, instance.feeds, {.order = 2, .training = true});
    INFO(report);
    CHECK(report.findings().wrong == 0);
    CHECK(report.findings().lostInRounding == 0);
    if (report.passed()) checked.insert(row.name);
  });

  // So that no op slips through with nothing compared: these alone have no derivative to check.
  for (const Row& row : allRows()) {
    const Instance instance(row, row.types.back(), row.cases.at(0), leaves);
    const bool hasNone = instance.result.dataType() < DataType::Float32 || row.name == "term_count" ||
                         row.name.starts_with("dequantize");
    CAPTURE(row.name);
    CHECK((hasNone || checked.contains(row.name)));
  }
}

TEST_CASE("the registry makes each op again from its arguments and attributes") {
  forEachCase([](const Row& row, DataType type, const Samples& samples) {
    if (type != row.types.back() || elementCount(samples) > small) return;
    Instance instance(row, type, samples, Leaves::KnownSizes);
    instance.resultAndGradients();
    for (const SDVariable& variable : instance.sd.variables()) {
      const DifferentialFunction* op = variable.creator();
      if (op == nullptr) continue;
      const OpDefinition* definition = builtInOps().find(op->opName());
      REQUIRE(definition != nullptr);
      REQUIRE(definition == builtInOps().find(op->opType(), op->opNum()));
      const DifferentialFunction& twin = instance.sd.addOp(definition->factory(op->args(), op->attributes()));
      CHECK(twin.attributes() == op->attributes());
      CHECK(twin.outputVariable().shape() == op->outputVariable().shape());
      if (refuses([&] { evaluateReference({variable}, instance.feeds); }, "only inside its loop")) continue;
      const auto values = evaluateReference({twin.outputVariable(), op->outputVariable()}, instance.feeds);
      CHECK(equal(values[0], values[1]));
    }
  });
}

TEST_CASE("the registry refuses what does not suit an op") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {2});
  const OpFactory& makeSum = builtInOps().find("reduce_sum")->factory;
  CHECK(refuses([&] { makeSum({x, x}, {}); }, "reduce_sum: it takes 1 arguments, not 2"));
  CHECK(refuses([&] { makeSum({x}, {}); }, R"(attribute "axes" is missing)"));
  CHECK(refuses([&] { makeSum({x}, {{"axes", 1.5}}); }, R"(attribute "axes" has the wrong type)"));

  OpRegistry mine = builtInOps();
  CHECK(mine.find("mine") == nullptr);
  mine.add("mine", makeSum);
  CHECK(mine.find(OpType::Custom, mine.find("mine")->opNum)->opName == "mine");
  CHECK(refuses([&] { mine.add("biasadd", makeSum); }, "already named"));
  CHECK(refuses([&] { mine.add({"other", OpType::Broadcast, 0, makeSum}); }, R"(as "broadcastadd")"));
}
