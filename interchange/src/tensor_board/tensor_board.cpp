#include "dodiff/interchange/tensor_board.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstring>
#include <fstream>

#include <unistd.h>

#include "event.pb.h"
#include "io/files.hpp"
#include "linalg/array/type_set.hpp"

namespace dodiff {
namespace {

using namespace detail;

/// The CRC-32C of the bytes, masked as the format asks.
std::uint32_t checksumOf(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<std::uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0x82F63B78U);
  }
  return std::rotr(~crc, 15) + 0xA282EAD8U;
}

template <class T>
std::string bytesOf(T value) {
  return {std::bit_cast<std::array<char, sizeof value>>(value).data(), sizeof value};
}

double secondsNow() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// Of the finite values, in buckets of equal width.
event::Histogram histogramOf(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  event::Histogram histogram;
  if (values.empty()) return histogram;
  const auto [least, greatest] = std::ranges::minmax(values);
  const int buckets = least == greatest ? 1 : 64;
  std::vector<double> edges;
  for (int i = 1; i <= buckets; ++i)
    edges.push_back(std::lerp(least, greatest, static_cast<double>(i) / buckets));
  histogram.mutable_upper_edges()->Assign(edges.begin(), edges.end());
  for (int i = 0; i < buckets; ++i) histogram.add_counts(0);
  histogram.set_least(least);
  histogram.set_greatest(greatest);
  histogram.set_count(static_cast<double>(values.size()));
  for (const double value : values) {
    ++histogram.mutable_counts()->at(
        static_cast<int>(std::ranges::lower_bound(edges, value) - edges.begin()));
    histogram.set_sum(histogram.sum() + value);
    histogram.set_sum_of_squares(histogram.sum_of_squares() + value * value);
  }
  return histogram;
}

event::Figure& addFigure(event::Event& event, const std::string& tag) {
  event::Figure& figure = *event.mutable_summary()->add_figures();
  figure.set_tag(tag);
  return figure;
}

class TensorBoard final : public TrainingListener {
 public:
  TensorBoard(std::filesystem::path folder, const TensorBoardOptions& options)
      : folder_(std::move(folder)), options_(options) {}

  void onStart(Training& training) override {
    if (training.cluster().rank() != 0) return;
    // TensorBoard reads the files whose names have "tfevents", in the order of their names.
    static std::atomic<int> filesMade = 0;
    path_ =
        folder_ / fmt::format("events.out.tfevents.{:.6f}.dodiff.{}.{}", secondsNow(), getpid(), filesMade++);
    std::error_code error;
    std::filesystem::create_directories(folder_, error);
    if (error) withFile("tensorBoard", folder_, [&] { fail("it cannot be made: {}", error.message()); });
    file_ = std::ofstream(path_, std::ios::binary);
    event::Event first;
    first.set_file_version("brain.Event:2");
    write(first, 0);
  }

  void onStep(Training& training) override {
    if (training.cluster().rank() != 0) return;
    if (options_.everySteps == 0 || training.stepsDone() % options_.everySteps != 0) return;
    event::Event event;
    addFigure(event, "batch/loss").set_scalar(static_cast<float>(training.loss()));
    write(event, training.stepsDone());
  }

  void onEpoch(Training& training) override {
    if (training.cluster().rank() != 0) return;
    event::Event event;
    for (const Curve& curve : training.history().curves)
      addFigure(event, curve.name).set_scalar(static_cast<float>(curve.values.back()));
    for (const SDVariable& var : training.sameDiff().variables(VariableType::Variable)) {
      if (!options_.histograms || !types::floating.has(var.dataType())) continue;
      *addFigure(event, "weights/" + var.name()).mutable_histogram() =
          histogramOf(var.getArr().castTo(DataType::Float64).toVector<double>());
    }
    write(event, training.history().epochs());
  }

  void onEnd(Training& /*training*/) override { file_.close(); }

 private:
  void write(event::Event& event, std::int64_t step) {
    event.set_seconds(secondsNow());
    event.set_step(step);
    const std::string content = event.SerializeAsString();
    const std::string length = bytesOf<std::uint64_t>(content.size());
    file_ << length << bytesOf(checksumOf(length)) << content << bytesOf(checksumOf(content)) << std::flush;
    if (!file_)
      withFile("tensorBoard", path_, [] { fail("it cannot be written: {}", std::strerror(errno)); });
  }

  std::filesystem::path folder_, path_;
  TensorBoardOptions options_;
  std::ofstream file_;
};

}  // namespace

Listener tensorBoard(const std::filesystem::path& folder, const TensorBoardOptions& options) {
  if (options.everySteps < 0) fail("tensorBoard: everySteps cannot be {}", options.everySteps);
  return std::make_shared<TensorBoard>(folder, options);
}

}  // namespace dodiff
