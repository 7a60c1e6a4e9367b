// Threads that each build a branch in their own graph, and inside it use a variable of the next thread's
// graph.

#include <future>
#include <latch>

#include "support/support.hpp"

namespace {

using Use = std::function<SDVariable(const SDVariable& own, const SDVariable& foreign)>;

struct Member {
  SameDiff sd;
  SDVariable x = sd.var("x", NDArray::scalar(2.0));
  SDVariable result;
  std::string error;
};

/// Every thread holds its own graph before any uses the next one's.
std::vector<Member> ringOf(int size, const Use& use) {
  std::vector<Member> ring(size);
  std::latch inside(size);
  std::vector<std::future<void>> threads;
  for (int i = 0; i < size; ++i) {
    threads.push_back(std::async(std::launch::async, [&, i] {
      Member& member = ring[i];
      const auto body = [&] {
        inside.arrive_and_wait();
        return use(member.x, ring[(i + 1) % size].x);
      };
      member.error = errorOf([&] { member.result = cond(member.x > 0, body, [&] { return member.x; }); });
    }));
  }
  for (auto& thread : threads) thread.get();
  return ring;
}

}  // namespace

TEST_CASE("threads that mix each other's variables into their branches are refused, and do not deadlock") {
  const Use use =
      GENERATE(Use([](const SDVariable& own, const SDVariable& foreign) { return foreign + own; }),
               Use([](const SDVariable& own, const SDVariable& foreign) { return own + foreign; }),
               Use([](const SDVariable&, const SDVariable& foreign) { return exp(foreign); }));
  for (const Member& member : ringOf(GENERATE(2, 3), use)) {
    CAPTURE(member.error);
    CHECK(member.error.find("belongs to another SameDiff") != std::string::npos);
    CHECK(gives(3 * member.x, NDArray::scalar(6.0)));
  }
}

TEST_CASE("threads may read each other's graphs inside their branches") {
  const auto use = [](const SDVariable& own, const SDVariable& foreign) {
    return own * foreign.eval().item<double>() + static_cast<double>(foreign.name().size());
  };
  for (int round = 0; round < 20; ++round) {
    for (const Member& member : ringOf(2 + round % 3, use)) {
      REQUIRE(member.error.empty());
      CHECK(gives(member.result, NDArray::scalar(5.0)));
    }
  }
}

TEST_CASE("several threads may add to one graph") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(2.0));
  std::vector<std::future<SDVariable>> threads(4);
  for (auto& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      SDVariable y = x;
      for (int i = 0; i < 100; ++i) y = cond(y > 0, [&] { return y + x; }, [&] { return y; });
      return gradients(y, {x})[0];
    });
  }
  for (auto& thread : threads) CHECK(gives(thread.get(), NDArray::scalar(101.0)));
}
