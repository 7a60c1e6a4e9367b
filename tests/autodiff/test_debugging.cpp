#include <cstdlib>
#include <set>
#include <sstream>

#include <nlohmann/json.hpp>

#include "support/files.hpp"
#include "support/support.hpp"

namespace {

std::string here(int offset, std::source_location location = std::source_location::current()) {
  return "test_debugging.cpp:" + std::to_string(static_cast<int>(location.line()) + offset);
}

/// What Graphviz itself makes of the text.
nlohmann::json laidOut(const std::string& dot) {
  const Folder folder;
  const std::string command =
      "dot -Tjson -o '" + (folder / "layout").string() + "' '" + folder.write("graph", dot).string() + "'";
  REQUIRE(std::system(command.c_str()) == 0);
  return nlohmann::json::parse(contentOf(folder / "layout"));
}

/// The clusters and the nodes, by the first line that each shows.
std::map<std::string, nlohmann::json> objectsOf(const nlohmann::json& layout) {
  std::map<std::string, nlohmann::json> objects;
  for (const nlohmann::json& object : layout["objects"]) {
    for (const nlohmann::json& drawn : object.value("_ldraw_", nlohmann::json::array())) {
      if (!drawn.contains("text")) continue;
      objects.emplace(drawn["text"], object);
      break;
    }
  }
  return objects;
}

}  // namespace

TEST_CASE("the non-finite check names the node, the pass, the forward op and the line") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, 2}, {1, 4, 0, 9}));
  const SDVariable root = sqrt(x).rename("root");
  const std::string rootLine = here(-1);
  const SDVariable logarithm = exp(log(root - 2));
  const std::string logLine = here(-1);
  const SDVariable slope = grad(sum(root), x);
  CHECK(errorOf([&] { logarithm.eval(); }).empty());

  sd.setNonFiniteCheck(true);
  CHECK(errorOf([&] { logarithm.eval(); }) ==
        logLine + R"(: log: "log" has NaN at [0, 0], first made by op log; this is in the forward pass)");
  CHECK(refuses([&] { slope.eval(); }, R"("grad/chain_over" has inf at [1, 0], first made by op chain_over; )"
                                       R"(this is in the backward pass of op sqrt, which made "root" at )" +
                                           rootLine));
  CHECK(refuses([&] { grad(grad(x * root, x), x).eval(); }, "backward pass of op sqrt"));

  Plan step = sd.compile({.updates = {{x, x - slope}}});
  CHECK(refuses([&] { step.run(); }, "has inf"));
  CHECK(equal(x.getArr(), doubles({2, 2}, {1, 4, 0, 9})));
  sd.setNonFiniteCheck(false);
  CHECK(errorOf([&] { logarithm.eval(); }).empty());
}

TEST_CASE("the non-finite check looks at feeds, constants and loops, and lets a mask through") {
  SameDiff sd;
  sd.setNonFiniteCheck(true);
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1, 2});
  const auto fed = [](double last) { return Arrays{{"x", doubles({2, 2}, {1, 2, 3, last})}}; };
  CHECK(refuses([&] { tanh(reshape(x, {-1})).eval(fed(infinity)); },
                R"("x" has inf at [1, 1] before op tanh reads it)"));
  CHECK(refuses([&] { (x + log(sd.constant(doubles({0})))).eval(fed(4)); },
                "has -inf at [0], first made by op log"));

  const auto step = [](const SDVariables& carry, const SDVariables&) { return Scanned{{square(carry[0])}}; };
  CHECK(
      refuses([&] { scan({x}, {}, step, {.length = 20}).carry[0].eval(fed(4)); }, "first made by op square"));
  const SDVariable w = sd.var("w", doubles({2, 2}, {1000, 0, 0, 0}));
  CHECK(refuses([&] { sd.compile({.feeds = fed(notANumber), .updates = {{w, x}}}).run(); },
                R"("x" has NaN at [1, 1], and is)"));
  CHECK(refuses([&] { exp(w + sd.constant(doubles({0, -infinity}))).eval(); }, "first made by op exp"));
  const SDVariable masked = attention(x, x, x, {.causal = true});
  CHECK(errorOf([&] {
          grad(klDivergence(logSoftmax(masked), cast(x > 2.5, x.dataType()) / 2), x).eval(fed(4));
        }).empty());
}

TEST_CASE("Graphviz shows scopes as clusters, and sets gradients apart") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1, 2});
  const SDVariable y = [&] {
    const NameScope outer = sd.withNameScope("block");
    const NameScope inner = sd.withNameScope("dense");
    return tanh(matmul(x, sd.var("w", NDArray::zeros({2, 3}))));
  }();
  grad(y, x);
  auto objects = objectsOf(laidOut(toDot(sd)));
  CHECK(objects.at("block")["subgraphs"] == nlohmann::json{objects.at("dense")["_gvid"]});
  CHECK(objects.at("dense")["nodes"].size() == 3);
  CHECK(objects.at("chain")["fillcolor"] != objects.at("tanh")["fillcolor"]);

  const nlohmann::json forward = laidOut(toDot({y}));
  CHECK_FALSE(objectsOf(forward).contains("grad"));
  CHECK(forward["edges"].size() == 3);

  const auto step = [](const SDVariables& carry, const SDVariables&) {
    return Scanned{{sin(carry[0]) * 2.5}};
  };
  objects = objectsOf(laidOut(toDot({scan({x}, {}, step, {.length = 3}).carry[0]})));
  CHECK((objects.contains("scan") && objects.contains("sin") && objects.contains("multiply(·, 2.5)")));
}

TEST_CASE("a name stays text in Graphviz, whatever it holds") {
  const std::vector<std::string> names = {
      R"(a"]; v0 -> v0 [label=")", R"(ends in \)", R"(\N\G\l\n)", "<b>&amp;&#65;", "{a|b}", "größe 重み"};
  SameDiff sd;
  for (const std::string& name : names) {
    const NameScope scope = sd.withNameScope("in " + name);
    sd.var(name, doubles({1}));
  }
  sd.var(std::string("two\nlines\0", 10), doubles({1}));
  sd.var(std::string(199, 'x') + "é" + std::string(50000, '\\'), doubles({1}));
  sd.var("bad \xff byte, größe", doubles({1}));
  sd.var(std::string(50000, '/'), doubles({1}));
  const nlohmann::json layout = laidOut(toDot(sd));
  const auto objects = objectsOf(layout);
  for (const std::string& name : names) CHECK((objects.contains(name) && objects.contains("in " + name)));
  CHECK(objects.contains(R"(two\nlines\x00)"));
  CHECK(objects.contains(R"(bad \xff byte, größe)"));
  CHECK(objects.contains(std::string(199, 'x') + "..."));
  CHECK_FALSE(layout.contains("edges"));
}

TEST_CASE("a plan describes and profiles itself") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::ones({16, 4}));
  const SDVariable runs = sd.state("runs", NDArray::scalar(0));
  const SDVariable y = matmul(x, reshape(x, {4, 16})).rename("a \"b\"\n\xff");
  const std::string line = here(-1);
  Plan plan = sd.compile({.outputs = {y, x}, .updates = {{runs, runs + 1}}});
  const PlanDescription description = plan.describe();
  REQUIRE(description.steps.size() == 3);
  CHECK(description.steps[0].opNames == std::vector<std::string>{"copy"});
  CHECK(description.steps[1].opNames == std::vector<std::string>{"matmul"});
  CHECK(description.steps[1].type == TensorType{DataType::Float32, {16, 16}});
  CHECK(description.arenaBytes == 4 * (16 * 16 + 16 * 4));
  CHECK(sd.compile({.outputs = {grad(sin(x), x)}}).describe().steps.back().backward);

  const PlanProfile profile = plan.profile(5);
  CHECK(runs.getArr().item<int>() == 5);
  std::ostringstream text;
  text << description << profile;
  CHECK(text.str().find("Float32 [16, 16]  " + line) != std::string::npos);
  CHECK(text.str().find("3 steps, in an arena of 1280 bytes") != std::string::npos);
  CHECK(text.str().ends_with("us a run, by the medians of 5 runs\n"));
  CHECK(PlanProfile{{profile.steps[0]}, {{0, 9}, {10, 11}, {20, 23}}}.secondsOf(0) == 3);
  CHECK(refuses([&] { plan.profile(0); }, "at least one run"));

  const nlohmann::json events = nlohmann::json::parse(toTrace(profile))["traceEvents"];
  REQUIRE(events.size() == std::size_t{5} * (1 + 3));
  CHECK(events[2]["name"] == "matmul");
  CHECK(events[2]["args"]["makes"] == "a \"b\"\n\uFFFD");
  CHECK(std::abs(events[2]["ts"].get<double>() + events[2]["dur"].get<double>() -
                 events[3]["ts"].get<double>()) < 1e-6);
}

TEST_CASE("a plan describes the copy of a folded result") {
  SameDiff sd;
  const Plan plan = sd.compile({.outputs = {exp(sd.constant(NDArray::scalar(1.0))).rename("e")}});
  CHECK(plan.describe().steps.at(0).variable == "e");
}

TEST_CASE("a description and a profile show the steps inside loops and branches") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1}));
  const auto step = [&](const SDVariables& carry, const SDVariables&) {
    return Scanned{
        {cond(sum(carry[0]) < 4, [&] { return carry[0] + x; }, [&] { return carry[0] * carry[0]; })}};
  };
  Plan plan = sd.compile({.outputs = {scan({x}, {}, step, {.length = 5}).carry[0]}});
  const PlanProfile profile = plan.profile(3);
  CHECK(equal(plan.output(0), doubles({256})));
  const PlanStep& loop = profile.steps.at(0);
  const PlanStep& branch = loop.bodies.at(0).steps.back();
  CHECK(loop.bodies.at(0).role == "step");
  CHECK(branch.calls == 5);
  CHECK(branch.bodies.at(0).steps.at(0).opNames == std::vector<std::string>{"add"});
  CHECK(branch.bodies.at(0).steps.at(0).calls == 3);
  CHECK(branch.bodies.at(1).steps.at(0).calls == 2);
  CHECK((branch.seconds > 0 && branch.seconds <= loop.seconds));

  for (const std::string& text :
       {(std::ostringstream() << plan.describe()).str(), (std::ostringstream() << profile).str()}) {
    CAPTURE(text);
    CHECK(text.find("  step: cond") != std::string::npos);
    CHECK(text.find("    false: multiply") != std::string::npos);
  }
}

TEST_CASE("the check for NaN does not read the trips that a while loop never took") {
  SameDiff sd;
  sd.setNonFiniteCheck(true);
  const SDVariable x = sd.var("x", NDArray::ones({16}, DataType::Float64));
  // An integer's -1, left in the arena, would be a NaN.
  const SDVariable minusOne =
      mean(cast(sd.var("zeros", NDArray::zeros({64}, DataType::Int64)) - 1, DataType::Float64));
  const SDVariable y = whileLoop(
      {x * minusOne, minusOne}, [](const SDVariables& state) { return state[1] > 0; },
      [](const SDVariables& state) { return SDVariables{sin(state[0]), state[1]}; }, {.maxIterations = 4})[0];
  CHECK(equal(grad(sum(y), x).eval(), doubles(std::vector(16, -1.0))));
}
