// A recommender: each user and each item has a vector, and a user likes the items whose vectors point their
// way. It is trained by Bayesian personalised ranking, in which an item that a user chose should score above
// a random one. A step reads a few hundred rows of the two tables, and costs no more however long they are.

#include <iomanip>
#include <random>
#include <vector>

#include "command_line.hpp"

using namespace dodiff;

namespace {

constexpr std::int64_t tastes = 50;
constexpr std::int64_t width = 16;

/// Made-up users, each of whom mostly chooses among the items of one taste. Every batch is drawn anew.
class Choices final : public DataSource {
 public:
  Choices(std::int64_t users, std::int64_t items) : users_(users), items_(items) {}

  std::int64_t size() const override { return 10 * users_; }

  Arrays read(const BatchRequest& request) override {
    return draw(std::ssize(request.examples), request.seed);
  }

  Arrays draw(std::int64_t count, std::uint64_t seed) const {
    std::mt19937_64 random(seed);
    const auto below = [&](std::int64_t limit) { return static_cast<std::int64_t>(random() % limit); };
    std::vector<std::int64_t> user, chosen, other;
    while (std::ssize(user) < count) {
      user.push_back(below(users_));
      const std::int64_t taste = below(10) < 8 ? user.back() % tastes : below(tastes);
      chosen.push_back(below(items_ / tastes) * tastes + taste);
      other.push_back(below(items_));
    }
    return {{"user", NDArray::of({count}, user)},
            {"chosen", NDArray::of({count}, chosen)},
            {"other", NDArray::of({count}, other)}};
  }

 private:
  std::int64_t users_, items_;
};

void run(const Options& options) {
  const std::int64_t users = options.number("users");
  const std::int64_t items = 10 * tastes;
  SameDiff sd;
  const auto ids = [&](const std::string& name) { return sd.placeHolder(name, DataType::Int64, {-1}); };
  auto person = layers::embedding(ids("user"), "users", users, width);
  auto chosen = ids("chosen");
  auto liked = layers::embedding(chosen, "items", items, width);
  auto other = layers::embedding(ids("other"), "items", items, width, {.reuse = true});
  auto loss = mean(softplus(sum(person * (other - liked), 1)));

  // With `lazy`, Adam leaves alone the users who are not in a batch. So does the penalty.
  Choices choices(users, items);
  fit(sd, choices,
      {.loss = loss,
       .updater = Adam{0.02},
       .minimize = {.l2 = 1e-5, .lazy = true},
       .epochs = options.number("epochs"),
       .batchSize = 256});

  auto best = topK(matmul(person, transpose(sd.getVariable("items/table"))), 10).indices;
  auto hits = mean(cast(reduceAny(best == expandDims(chosen, 1), 1), DataType::Float64));
  std::cout << "new choices that are among their user's first ten: " << std::fixed << std::setprecision(1)
            << 100 * hits.eval(choices.draw(5000, 1)).item<double>() << "% (by chance 2%, at best 80%)\n";
}

}  // namespace

int main(int argc, char** argv) { return runWith(argc, argv, {{"users", "20000"}, {"epochs", "5"}}, run); }
