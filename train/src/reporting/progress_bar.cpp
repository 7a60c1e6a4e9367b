#include <chrono>
#include <iostream>

#include <fmt/format.h>
#include <unistd.h>

#include "dodiff/train/listeners.hpp"

namespace dodiff {
namespace {

using Clock = std::chrono::steady_clock;

bool isTerminal(const std::ostream& stream) {
  if (&stream == &std::cerr || &stream == &std::clog) return isatty(STDERR_FILENO) != 0;
  return &stream == &std::cout && isatty(STDOUT_FILENO) != 0;
}

class ProgressBar final : public TrainingListener {
 public:
  explicit ProgressBar(std::ostream& stream) : stream_(stream) {}

  void onStart(Training& training) override {
    prints_ = training.cluster().rank() == 0;
    // mpirun gives each rank a terminal, even where its own output goes to a file.
    isTerminal_ = training.cluster().size() == 1 && isTerminal(stream_);
    start_ = drawn_ = Clock::now();
  }

  void onResume(Training& training, const Arrays& /*saved*/) override {
    printLine("resumed " + placeOf(training));
    start_ = Clock::now();
  }

  void onStep(Training& training) override {
    constexpr std::int64_t width = 30;
    if (!isTerminal_ || Clock::now() - drawn_ < std::chrono::milliseconds(100)) return;
    drawn_ = Clock::now();
    const std::string done(width * training.batchesDone() / training.batchCount(), '#');
    // The cursor goes back to the start, so that whatever is printed next takes the bar's place.
    stream_ << fmt::format("{}epoch {}/{} [{:.<{}}] loss {:.4g}\r", eraseLine, training.epochsDone() + 1,
                           training.epochCount(), done, width, training.meanLoss())
            << std::flush;
  }

  void onEpoch(Training& training) override {
    std::string line = fmt::format("epoch {}/{}", training.epochsDone(), training.epochCount());
    for (const auto& [name, values] : training.history().curves)
      line += fmt::format("  {} {:#.4g}", name, values.back());
    if (training.rateFactor() != 1) line += fmt::format("  rate x{:.3g}", training.rateFactor());
    const std::chrono::duration<double> time = Clock::now() - start_;
    printLine(fmt::format("{}  {:.1f} s", line, time.count()));
    start_ = Clock::now();
  }

  void onStop(Training& training) override { printLine("stopped " + placeOf(training)); }

 private:
  static constexpr std::string_view eraseLine = "\x1b[K";

  static std::string placeOf(const Training& training) {
    if (training.batchesDone() == 0) return fmt::format("after epoch {}", training.epochsDone());
    return fmt::format("in epoch {}, after batch {} of {}", training.epochsDone() + 1, training.batchesDone(),
                       training.batchCount());
  }

  void printLine(const std::string& line) {
    if (prints_) stream_ << (isTerminal_ ? eraseLine : "") << line << '\n' << std::flush;
  }

  std::ostream& stream_;
  bool prints_ = true, isTerminal_ = false;
  Clock::time_point start_, drawn_;
};

}  // namespace

Listener progressBar() { return progressBar(std::cout); }
Listener progressBar(std::ostream& stream) { return std::make_shared<ProgressBar>(stream); }

}  // namespace dodiff
