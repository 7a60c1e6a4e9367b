// Small states and long loops, a stencil, and graphs of many scalars.

#include "small_models.hpp"
#include "workload.hpp"

namespace bench {
namespace {

using namespace dodiff;

using In = const SDVariable&;

/// The last state of so many steps.
template <class Step>
SDVariables iterated(std::int64_t steps, const SDVariables& start, const Step& step) {
  const auto body = [&](const SDVariables& state, const SDVariables&) { return Scanned{step(state)}; };
  return scan(start, {}, body, {.length = steps}).carry;
}

/// Its parameters are the stiffness, the damping, and the first angle and speed.
Plan pendulum(Model& model) {
  constexpr double step = 1e-3;
  const SDVariable parameters = model.doubles({4});
  const SDVariables p = unstack(parameters);
  const SDVariables last = iterated(10000, {p[2], p[3], zerosLike(p[2])}, [&](const SDVariables& state) {
    In angle = state[0];
    In speed = state[1];
    return SDVariables{angle + step * speed, speed - step * (p[0] * sin(angle) + p[1] * speed),
                       state[2] + angle * angle};
  });
  return model.withGradients(last[2], {parameters});
}

/// How far from the origin a charged particle lands, squared, with one of two fixed charges moved by w.
SDVariable miss(Model& model, In w) {
  constexpr double step = 0.1;
  const auto pair = [&](double x, double y) { return model.constant(NDArray::of({2}, std::vector{x, y})); };
  const SDVariables charges = {pair(10, 10) - pair(0, 1) * w, pair(10, 0)};
  const auto potential = [&](In x) {
    return 1 / sqrt(sum(square(x - charges[0]))) + 1 / sqrt(sum(square(x - charges[1])));
  };
  const SDVariables last = whileLoop(
      {pair(0, 8), pair(0.75, 0)}, [&](const SDVariables& s) { return unstack(s[0] + step * s[1])[1] > 0; },
      [&](const SDVariables& s) {
        return SDVariables{s[0] + step * s[1], s[1] - step * grad(potential(s[0]), s[0])};
      });
  const SDVariables x = unstack(last[0]);
  const SDVariables v = unstack(last[1]);
  return square(x[0] - x[1] / v[1] * v[0]);
}

/// Pearlmutter and Siskind's descent, whose rate doubles after ten good steps and halves after a bad one.
Plan particle(Model& model) {
  constexpr double small = 1e-5;
  const auto withSlope = [&](In at) {
    const SDVariable w = identityOf(at);
    const SDVariable value = miss(model, w);
    return SDVariables{w, value, jvp(value, w, onesLike(w))};
  };
  SDVariables start = withSlope(model.doubles({}, 0));
  start.insert(start.end(),
               {small * onesLike(start[0]), zerosLike(start[0])});  // the rate, and the good steps
  const auto goesOn = [&](const SDVariables& s) {
    return logicalAnd(abs(s[2]) > small, abs(s[3] * s[2]) > small);
  };
  const auto descend = [&](const SDVariables& s) {
    const SDVariables tried = withSlope(s[0] - s[3] * s[2]);
    const SDVariable isBetter = tried[1] < s[1];
    const SDVariable isTenth = s[4] >= 9;
    SDVariables next;
    for (std::size_t i = 0; i < tried.size(); ++i) next.push_back(where(isBetter, tried[i], s[i]));
    next.push_back(s[3] * where(isBetter, where(isTenth, 2, onesLike(s[3])), 0.5));
    next.push_back(where(logicalAnd(isBetter, logicalNot(isTenth)), s[4] + 1, 0));
    return next;
  };
  return model.forward(whileLoop(start, goesOn, descend)[0]);
}

/// Each op reads two of the last 50 values. The result is the sum of those that nothing reads.
Plan expression(Model& model) {
  const SDVariable x = model.doubles({20}, 0.5);
  const std::vector<std::int64_t> draws =
      model.integers({2000, 3}, 50, DataType::Int64).toVector<std::int64_t>();
  SDVariables values = unstack(x);
  std::vector<bool> isRead(values.size());
  const auto pick = [&](std::size_t back) {
    const std::size_t place = values.size() - 1 - back % values.size();
    isRead[place] = true;
    return values[place];
  };
  for (std::size_t i = 0; i < draws.size(); i += 3) {
    const SDVariable a = pick(draws[i + 1]);
    const std::int64_t kind = draws[i] % 5;
    const SDVariable b = kind == 0 ? a : pick(draws[i + 2]);
    values.push_back(kind == 0 ? sin(a) : kind == 1 ? a + b : kind == 2 ? a - b : a * b);
    isRead.push_back(false);
  }
  SDVariable total = values.back();
  for (std::size_t i = 0; i + 1 < values.size(); ++i) total = isRead[i] ? total : total + values[i];
  return model.withGradients(total, {x});
}

Plan lotkaVolterra(Model& model) {
  const SDVariable rates = model.feed(NDArray::of({4}, std::vector{1.5, 1.0, 3.0, 1.0}));
  const SDVariable start = model.feed(NDArray::of({2}, std::vector{1.0, 1.0}));
  const SDVariables p = unstack(rates);
  const auto slope = [&](In state) {
    const SDVariables y = unstack(state);
    return stackAlong({y[0] * (p[0] - p[1] * y[1]), y[1] * (p[3] * y[0] - p[2])});
  };
  const auto step = [&](const SDVariables& state) { return SDVariables{rungeKutta(state[0], slope)}; };
  return model.withGradients(sum(square(iterated(lotkaVolterraSteps, {start}, step)[0])), {rates});
}

/// The squared error of an adaptive solve at 50 times, and its gradient.
Plan odeFit(Model& model) {
  const SDVariable p = model.feed(NDArray::of<double>({4}, {1.5, 1, 3, 1}));
  const SDVariable start = model.feed(NDArray::ones({2}, DataType::Float64));
  const SDVariable seen = model.doubles({50, 2});
  const auto slope = [&](In, In y) {
    return stackAlong({y[0] * (p[0] - p[1] * y[1]), y[1] * (p[3] * y[0] - p[2])});
  };
  const SDVariable path =
      solveOde(start, NDArray::linspace(0, 10, 50, DataType::Float64), slope, {1e-8, 1e-8});
  return model.withGradients(sum(square(path - seen)), {p, start});
}

Plan reprojection(Model& model) {
  const SDVariable parameters = model.doubles({12});
  const auto [u, v] = projected(unstack(parameters).data());
  const SDVariable residual = stackAlong({u, v}) - model.doubles({2});
  return model.forward({residual, jacobian(residual, parameters)});
}

/// A membrane that starts at rest, and is held at its edges. `stiffness` is a scalar.
SDVariable waveAfterSteps(In start, In stiffness) {
  return iterated(2000, {start, start}, [&](const SDVariables& state) {
    In now = state[0];
    const SDVariable padded = pad(now, {{1, 1}, {1, 1}});
    const auto shifted = [&](std::int64_t row, std::int64_t column) {
      return stridedSlice(padded, {{row, row + 256}, {column, column + 256}});
    };
    const SDVariable curvature = shifted(0, 1) + shifted(2, 1) + shifted(1, 0) + shifted(1, 2) - 4 * now;
    return SDVariables{2 * now - state[1] + stiffness * curvature, now};
  })[0];
}

Plan wave(Model& model, bool withGradients) {
  const SDVariable start = model.doubles({256, 256});
  const SDVariable stiffness = model.feed(NDArray::scalar(0.2));
  const SDVariable last = waveAfterSteps(start, stiffness);
  return withGradients ? model.withGradients(sum(square(last)), {start, stiffness}) : model.forward(last);
}

Plan scalarBuild(Model& model) {
  const SDVariable whole = model.doubles({5000});
  const SDVariables x = unstack(whole);
  SDVariable total = zerosLike(x[0]);
  for (std::size_t i = 0; i + 1 < x.size(); ++i)
    total += 100 * square(x[i + 1] - x[i] * x[i]) + square(1 - x[i]);
  return model.forward(grad(total, whole));
}

/// A step of Adam on so many numbers, in vars of a given size.
Plan adam(Model& model, std::int64_t count, std::int64_t size) {
  SDVariables vars;
  SDVariables slopes;
  for (std::int64_t i = 0; i < count / size; ++i) {
    vars.push_back(model.var(model.normal({size})));
    slopes.push_back(model.feed(model.normal({size})));
  }
  SDVariable loss = sum(vars[0] * slopes[0]);
  for (std::size_t i = 1; i < vars.size(); ++i) loss += sum(vars[i] * slopes[i]);
  return model.updatesAlone(loss);
}

}  // namespace

std::vector<Workload> scalars() {
  return {{"pendulum", pendulum},
          {"particle", particle},
          {"expression", expression},
          {"lotka_volterra", lotkaVolterra},
          {"ode_fit", odeFit},
          {"reprojection", reprojection},
          {"wave", [](Model& model) { return wave(model, false); }},
          {"wave_gradient", [](Model& model) { return wave(model, true); }},
          {"scalar_build", scalarBuild, true},
          {"adam_1_of_16000", [](Model& model) { return adam(model, 16000, 16000); }},
          {"adam_2000_of_8", [](Model& model) { return adam(model, 16000, 8); }},
          {"adam_1_of_2000", [](Model& model) { return adam(model, 2000, 2000); }},
          {"adam_2000_of_1", [](Model& model) { return adam(model, 2000, 1); }}};
}

}  // namespace bench
