// Random programs of gathers, slices and scatters. Each is built twice: with loops and branches, for a plan;
// and with those written out, for the reference evaluator.
#pragma once

#include <algorithm>
#include <array>
#include <random>

#include "support/support.hpp"

namespace dodiff::test {

class RandomEdits {
 public:
  using In = const SDVariables&;

  RandomEdits(std::uint64_t seed, bool isUnrolled) : isUnrolled_(isUnrolled) {
    std::mt19937_64 random(seed);
    length_ = std::array{5, 12, 40, 100}[random() % 4];
    axis_ = static_cast<int>(random() % 2);
    const Shape shape = axis_ == 1          ? Shape{2, length_}
                        : random() % 2 == 0 ? Shape{length_}
                                            : Shape{length_, 3};
    for (int i = 0; i < 3; ++i)
      vars.push_back(
          sd.var("table" + std::to_string(i), NDArray::normal(shape, 1, random(), DataType::Float64)));
    vars.push_back(sd.var("number", NDArray::scalar(0.3)));
    ids_ = sd.var("ids", randomIntegers({64}, 2 * length_, random())) - length_;
    SDVariables state = vars;
    state.push_back(sd.constant(NDArray::scalar(std::int64_t{0})));
    const SDVariables end = block(state, random(), 2);
    const SDVariable loss = end[number] + sum(sin(end[random() % 2]));
    results = {end[0], end[1], end[number]};
    if (random() % 3 != 0) std::ranges::copy(gradients(loss, vars), std::back_inserter(results));
  }

  SameDiff sd;
  SDVariables vars, results;

 private:
  // A state is three tables, of which the last is only read; a number; and a count of steps.
  static constexpr int number = 3, clock = 4;

  SDVariables block(SDVariables state, std::uint64_t seed, int depth) {
    std::mt19937_64 random(seed);
    for (std::uint64_t left = 1 + random() % 5; left > 0; --left) {
      const std::uint64_t kind = random() % (depth > 0 ? 13 : 9);
      if (kind < 9) {
        change(state, kind, random);
      } else {
        state = kind == 9 ? branch(state, random(), depth - 1) : loop(state, kind - 10, random(), depth - 1);
      }
    }
    return state;
  }

  SDVariable someIds(const SDVariable& time, std::mt19937_64& random) {
    const Shape shape = std::vector<Shape>{{}, {}, {1}, {3}, {2, 2}}[random() % 5];
    if (random() % 5 == 0) return sd.constant(randomIntegers(shape, length_, random()));
    return gather(ids_, mod(time + sd.constant(randomIntegers(shape, 3, random())), 64));
  }

  void change(SDVariables& state, std::uint64_t kind, std::mt19937_64& random) {
    SDVariable& target = state[random() % 2];
    const SDVariable source = state[random() % 3];
    const SDVariable ids = someIds(state[clock] += 1, random);
    const SDVariable rows = tanh(gather(source, ids, axis_) * state[number]);
    const SDVariable old = target;
    if (kind < 2) target = scatterUpdate(target, ids, rows, axis_);
    if (kind == 2 || kind == 3) target = scatterAdd(target, ids, rows, axis_);
    if (kind == 1 || kind == 3) state[number] += mean(sin(gather(old, someIds(state[clock], random), axis_)));
    if (kind == 4) state[number] = sin(state[number] + sum(rows));
    if (kind == 5) target += scatterAdd(zerosLike(target), ids, rows, axis_);
    if (kind == 6) target = random() % 2 == 0 ? 0.5 * target + 0.1 * source : source;
    for (std::uint64_t i = 0, count = kind > 6 ? 1 + random() % 4 : 0; i < count; ++i) {
      const auto begin = static_cast<std::int64_t>(random() % length_);
      const std::int64_t step = std::array{1, 1, 2, -1}[random() % 4];
      state[number] += sin(sum(stridedSlice(source, axis_, {begin, begin + 2 * step, step})));
    }
  }

  SDVariables branch(In state, std::uint64_t seed, int depth) {
    const SDVariable condition = gather(ids_, mod(state[clock], 64)) < 0;
    const auto first = [&] { return block(state, seed, depth); };
    const auto second = [&] { return seed % 2 == 0 ? state : block(state, seed + 1, depth); };
    SDVariables next = isUnrolled_ ? first() : cond(condition, first, second);
    if (isUnrolled_)
      std::ranges::transform(next, second(), next.begin(),
                             [&](auto& a, const auto& b) { return where(condition, a, b); });
    next[2] = state[2];
    next[clock] = state[clock];
    return next;
  }

  SDVariables loop(SDVariables state, std::uint64_t kind, std::uint64_t seed, int depth) {
    const auto trips = static_cast<std::int64_t>(seed % 4);
    const SDVariable table = state[2];
    // The last table is captured, and its place in the state counts the trips.
    const auto trip = [&](In given) {
      SDVariables inside = given;
      inside[2] = table;
      inside = block(inside, seed, depth);
      inside[2] = given[2] + 1;
      return inside;
    };
    state[2] = sd.constant(NDArray::scalar(std::int64_t{0}));
    if (isUnrolled_) {
      for (std::int64_t i = 0; i < trips; ++i) state = trip(state);
    } else if (kind == 0) {
      state = whileLoop(state, [&](In given) { return given[2] < trips; }, trip, {.maxIterations = 4});
    } else {
      state = scan(state, {}, [&](In given, In) { return Scanned{trip(given), {}}; },
                   {.length = trips, .checkpointEvery = kind == 2 && seed % 3 == 0 ? 2 : 1})
                  .carry;
    }
    state[2] = table;
    return state;
  }

  bool isUnrolled_;
  std::int64_t length_;
  int axis_;
  SDVariable ids_;
};

}  // namespace dodiff::test
