// Double Q-learning with a target network, in a corridor whose two exits pay differently. The agent is saved
// halfway, and goes on from the file. It must find the optimal action values, which have a closed form.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include <dodiff/dodiff.hpp>

using namespace dodiff;

namespace {

constexpr int cells = 8;
constexpr int walkers = 32;
constexpr double discount = 0.8;

bool isExit(int cell) { return cell < 0 || cell >= cells; }
double rewardAt(int cell) { return isExit(cell) ? (cell < 0 ? 0.6 : 1) : 0; }

// The best discounted return of a move into this cell: that of a straight walk to one of the exits.
double bestReturn(int cell) {
  if (isExit(cell)) return rewardAt(cell);
  return std::max(rewardAt(-1) * std::pow(discount, cell + 1),
                  rewardAt(cells) * std::pow(discount, cells - cell));
}

// The values of a step to the left and of one to the right.
SDVariable network(const SDVariable& cell, const std::string& name, bool reuse = false) {
  const NameScope scope = cell.sameDiff().withNameScope(name);
  auto hidden = tanh(layers::dense(oneHot(cell, cells), "hidden", 16, {.reuse = reuse}));
  return layers::dense(hidden, "out", 2, {.reuse = reuse});
}

SDVariable valueOf(const SDVariable& values, const SDVariable& action) {
  return squeeze(gatherElements(values, expandDims(action, 1), 1), 1);
}

SameDiff makeAgent() {
  SameDiff sd({.seed = 1});
  auto cell = sd.placeHolder("cell", DataType::Int32, {-1});
  auto action = sd.placeHolder("action", DataType::Int32, {-1});
  auto next = sd.placeHolder("next", DataType::Int32, {-1});
  auto reward = sd.placeHolder("reward", DataType::Float32, {-1});
  auto values = network(cell, "online").rename("values");
  auto greedy = cast(argmax(values, 1), DataType::Int32).rename("greedy");
  auto coin = cast(randomUniform(reward) < 0.5, DataType::Int32);
  where(randomUniform(reward) < 0.7, coin, greedy).rename("choice");

  auto inside = clip(next, 0, cells - 1);
  auto future = valueOf(network(inside, "target"), argmax(network(inside, "online", /*reuse=*/true), 1));
  auto goal = reward + where(next == inside, discount * future, 0);
  huberLoss(valueOf(values, action), stopGradient(goal)).rename("loss");
  return sd;
}

std::vector<Update> copyToTarget(const SameDiff& sd) {
  std::vector<Update> updates;
  for (const std::string name : {"hidden/w", "hidden/b", "out/w", "out/b"}) {
    updates.push_back({sd.getVariable("target/" + name), sd.getVariable("online/" + name)});
  }
  return updates;
}

void train(SameDiff& sd, int steps, std::mt19937_64& engine) {
  std::vector<int> cell(walkers), action(walkers), next(walkers, -1);
  std::vector<float> reward(walkers);
  const Arrays feeds = {{"cell", NDArray::borrow({walkers}, cell.data())},
                        {"action", NDArray::borrow({walkers}, action.data())},
                        {"next", NDArray::borrow({walkers}, next.data())},
                        {"reward", NDArray::borrow({walkers}, reward.data())}};
  const Adam updater = {.learningRate = 0.01, .schedule = cosineDecay(2000)};
  Plan act = sd.compile({.feeds = feeds, .outputs = {sd.getVariable("choice")}});
  Plan learn = sd.compile({.feeds = feeds, .updates = minimize(sd.getVariable("loss"), updater)});
  Plan synchronize = sd.compile({.updates = copyToTarget(sd)});
  const NDArray choice = act.output(0);
  for (int step = 0; step < steps; ++step) {
    if (step % 25 == 0) synchronize.run();
    for (int i = 0; i < walkers; ++i)
      cell[i] = isExit(next[i]) ? static_cast<int>(engine() % cells) : next[i];
    act.run();
    for (int i = 0; i < walkers; ++i) {
      action[i] = choice.values<int>()[i];
      next[i] = cell[i] + 2 * action[i] - 1;
      reward[i] = static_cast<float>(rewardAt(next[i]));
    }
    learn.run();
  }
}

}  // namespace

int main() {
  std::mt19937_64 engine(1);
  SameDiff young = makeAgent();
  train(young, 1000, engine);
  save(young, "reinforcement.safetensors");
  SameDiff agent = load("reinforcement.safetensors");
  train(agent, 1000, engine);

  std::vector<float> optimal;
  for (int cell = 0; cell < cells; ++cell) {
    for (const int move : {-1, 1}) optimal.push_back(static_cast<float>(bestReturn(cell + move)));
  }
  const Arrays found =
      agent.output({{"cell", NDArray::range(0, cells, 1, DataType::Int32)}}, {"values", "greedy"});
  const Report values = allClose(found.at("values"), NDArray::of({cells, 2}, optimal), {.absolute = 0.01});
  const Report policy = allClose(found.at("greedy"), NDArray::of({cells}, {0, 0, 0, 1, 1, 1, 1, 1}));
  std::cout << found.at("values") << "\nvalues: " << values << "\npolicy: " << policy << '\n';
  return values && policy ? 0 : 1;
}
