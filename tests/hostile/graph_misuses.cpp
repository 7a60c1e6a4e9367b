// The graph's own functions, derivatives, control flow, plans and training.

#include "hostile/mischief.hpp"
#include "support/files.hpp"

namespace dodiff::test {
namespace {

using M = Mischief&;
using X = const SDVariable&;
using All = const SDVariables&;

/// What a user's function returns: often what it should, else anything.
SDVariables answer(M m, SDVariables expected) {
  if (m.chance(15)) return m.variables();
  for (SDVariable& each : expected) each = m.flag() ? each + m.beside(each) : identityOf(each);
  return expected;
}

void runPlan(M m, X x) {
  PlanSpec spec{.feeds = m.feeds(), .outputs = {x}, .training = m.flag()};
  if (m.chance(30)) spec.updates = {{m.variable(), m.beside(x)}, {m.variable(), x}};
  spec.passes = {m.flag(), m.flag(), m.flag(), m.flag(), m.flag(), m.flag(), m.flag()};
  Plan plan = m.sd.compile(spec);
  plan.run();
  plan.describe();
  plan.bind(m.name(), m.flag() ? m.array() : plan.output(m.axis()));
  plan.clone().run();
}

void train(M m, X x) {
  fit(m.sd, {{"leaf0", m.array()}},
      {.loss = x,
       .updater = RmsProp{m.number(), m.number()},
       .epochs = std::min<std::int64_t>(m.size(), 2),
       .batchSize = m.size(),
       .feeds = m.flag() ? m.feeds() : Arrays(),
       .metrics = {{m.name(), m.variable()}},
       .listeners = {m.chance(10) ? nullptr : earlyStopping({.monitor = "loss"})},
       .updates = m.chance(10) ? std::vector<Update>{{m.variable(), m.variable()}} : std::vector<Update>(),
       .accumulate = m.flag() ? 1 : m.size()});
}

void saveAndLoad(M m, X /*x*/) {
  const Folder folder;
  save(m.sd, folder / "model");
  if (const std::string error = errorOf([&] { load(folder / "model"); }); !error.empty())
    throw std::logic_error("what was saved does not load: " + error);
}

}  // namespace

std::vector<Misuse> graphMisuses() {
  return {
      [](M m, X) { m.sd.placeHolder(m.name(), m.type(), m.sizes()); },
      [](M m, X) { m.sd.var(m.name(), m.array()); },
      [](M m, X) { m.sd.state(m.name(), m.array()); },
      [](M m, X) { m.sd.getVariable(m.name()); },
      [](M m, X x) { x.rename(m.name()); },
      [](M m, X x) { x.setArray(m.flag() ? m.array() : x.getArr()); },
      [](M m, X x) { m.flag() ? m.sd.convertToConstant(x) : m.sd.convertToVariable(x); },
      [](M m, X) { m.sd.setLossVariables(m.variables()); },
      [](M m, X) { m.sd.setOutputVariables(m.variables()); },
      [](M m, X) { m.sd.setNonFiniteCheck(m.chance(30)); },
      [](M m, X x) { m.sd.calculateGradients(m.feeds(), {x.name()}); },
      [](M m, X) { toDot(m.variables()); },
      [](M m, X x) {
        const NameScope scope = m.sd.withNameScope(m.name());
        identityOf(x);
      },

      [](M m, X x) { grad(x, m.variable()); },
      [](M m, X x) { gradients(x, m.variables()); },
      [](M m, X x) { vjp(x, m.variable(), m.beside(x)); },
      [](M m, X x) { jvp(m.variable(), x, m.beside(x)); },
      [](M m, X x) { jacobian(x, m.variable()); },
      [](M m, X x) {
        const SDVariable replaced = m.variable();
        substitute({x, m.variable()}, {{replaced, m.beside(replaced)}});
      },
      [](M m, X x) { hvp(m.variable(), x, m.beside(x)); },
      [](M m, X x) {
        const SDVariables inputs = m.flag() ? SDVariables{x} : m.variables();
        customGradient(m.name(), x, inputs, [&](X gradient) { return answer(m, {gradient}); });
      },
      [](M, X x) { customGradient("empty", x, {x}, std::function<SDVariables(SDVariable)>()); },
      [](M m, X x) {
        checkGradients(x, m.feeds(), {.order = m.flag() ? 1 : m.axis() % 3, .variables = m.variables()});
      },

      several([](M m, X x) {
        cond(m.flag() ? reduceAny(x > 0) : x, [&] { return answer(m, {x}); }, [&] { return answer(m, {x}); });
      }),
      several([](M, X x) { cond(reduceAny(x > 0), std::function<SDVariables()>(), {}); }),
      [](M m, X x) {
        const auto step = [&](All carry, All elements) {
          return Scanned{answer(m, carry), answer(m, elements)};
        };
        scan({x}, m.variables(), step, {m.size(), m.flag()});
      },
      [](M m, X x) { scan({x}, m.variables(), {}); },
      [](M m, X x) {
        const auto condition = [&](All state) {
          return m.chance(10) ? m.variable() : reduceAll(state[0] < 3);
        };
        whileLoop({x}, condition, [&](All state) { return answer(m, state); }, {m.size()});
      },
      [](M, X x) { whileLoop({x}, {}, {}); },

      [](M m, X x) { minimize(x, Adam{m.number(), m.number()}, {m.variables(), m.number(), m.number()}); },
      [](M m, X x) { minimize(x, Sgd{.schedule = [&](X step) { return m.beside(step); }}); },
      [](M m, X x) { minimize(x, AdaGrad{.schedule = warmUp(m.size(), cosineDecay(m.size(), m.number()))}); },
      [](M m, X) { applyGradients(m.variables(), AdamW{}, {m.variables()}); },
      [](M m, X x) {
        fitLbfgs(x, m.feeds(), {.maxIterations = std::min(m.smallCount(), 3), .memory = m.smallCount()});
      },
      [](M m, X x) {
        fitLeastSquares(x, m.feeds(),
                        {.bounds = {{m.variable(), m.number(), m.array()}}, .maxIterations = 2});
      },
      [](M m, X x) { fitLeastSquares(x, m.feeds(), {.maxIterations = std::min(m.smallCount(), 3)}); },
      several([](M m, X x) {
        findRoot(x, [&](X y) { return y * m.beside(x) - 1; }, {m.number(), std::min(m.smallCount(), 5)});
      }),
      [](M m, X x) { implicitRoot(x, [&](X) { return m.beside(x); }); },
      [](M m, X x) {
        conjugateGradient(x, [&](X y) { return m.flag() ? y : m.variable(); },
                          {.maxIterations = std::min(m.smallCount(), 5)});
      },
      [](M m, X x) {
        solveOde(x, m.beside(x), [&](X, X y) { return m.flag() ? y : m.variable(); },
                 {1e-3, m.number(), m.flag(), std::min(m.smallCount(), 9)});
      },
      [](M m, X x) { predict(x, {{"leaf0", m.array()}}, {m.size()}); },
      [](M m, X) { evaluateClasses(m.array(), m.array()); },
      [](M m, X) { setWeights(m.sd, {{m.name(), m.array()}}, {m.flag(), m.flag()}); },
      runPlan,
      several(train),
      saveAndLoad,
  };
}

}  // namespace dodiff::test
