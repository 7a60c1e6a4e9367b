// Sharing a batch of matrices among threads, each with a worker of its own.

#include <algorithm>
#include <atomic>
#include <span>

#include "cpu/array_kernels.hpp"
#include "cpu/matrix_workers.hpp"
#include "linalg/lapack/open_blas.hpp"
#include "linalg/threads/tasks.hpp"

namespace dodiff::detail {
namespace {

/// Calls the worker on one matrix, but for the matrices that LAPACK does not take.
template <class T, class Worker>
bool workOn(Worker& worker, const MatrixStep& step, const Buffers& one) {
  const std::span a(one.input<T>(0), step.sizes.rows * step.sizes.columns);
  if (step.isIdle()) return true;
  if (!Worker::wantsFinite || areFinite(a)) return worker(one);
  for (std::size_t i = 0; i < step.outputBytes.size(); ++i) {
    if (one.outputs[i] != nullptr) fillWithNaN<T>(one.outputs[i], step.outputBytes[i]);
  }
  return true;
}

/// Returns the first of these matrices that is flawed, or else `end`.
template <class T, class Worker>
std::int64_t workThrough(const MatrixStep& step, const Buffers& all, std::int64_t index, std::int64_t end) {
  Workspace space(all.scratch);
  Worker worker(space, step);
  for (Odometer at(step.batch, index); index < end; ++index, at.next()) {
    std::array<const void*, Worker::arity> inputs{};
    std::array<void*, 3> outputs{};
    for (int i = 0; i < Worker::arity; ++i) inputs[i] = all.input<T>(i) + at.offset(i);
    for (int i = 0; i < std::ssize(step.outputBytes); ++i) {
      if (step.wantsVectors || !Worker::optional[i])
        outputs[i] = all.output<std::byte>(i) + index * step.outputBytes[i];
    }
    if (!workOn<T>(worker, step, {inputs.data(), outputs.data(), nullptr})) break;
  }
  return index;
}

/// A worker, without its type.
struct Crew {
  decltype(&workThrough<float, QrWorker<float>>) work;
  std::size_t bytes;  // for each thread
  std::string_view flaw;
};

template <template <class> class Worker>
Crew crewOf(const MatrixStep& step) {
  return dispatch<types::differentiable>(step.type, [&]<class T>() {
    Workspace counted;
    [[maybe_unused]] const Worker<T> sized(counted, step);
    return Crew{workThrough<T, Worker<T>>, counted.bytes(), Worker<T>::flaw};
  });
}

/// In the order of MatrixStep::Kind.
constexpr std::array crews = {crewOf<CholeskyWorker>,
                              crewOf<QrWorker>,
                              crewOf<QrWorker>,
                              crewOf<LuWorker>,
                              crewOf<EighWorker>,
                              crewOf<SvdWorker>,
                              crewOf<SolveWorker>,
                              crewOf<TriangularSolveWorker>,
                              crewOf<AdjugateWorker>,
                              crewOf<DeterminantWorker>,
                              crewOf<LogDeterminantWorker>,
                              crewOf<DeterminantWorker>};

}  // namespace

Kernel hostCallOf(const MatrixStep& step) {
  prepareBlas();
  const Crew crew = crews.at(static_cast<std::size_t>(step.kind))(step);
  const std::int64_t count = positionCount(step.batch);
  const Tasks tasks(count, grainFor(step.sizes.rows * step.sizes.columns * step.sizes.lastColumns + 500));
  const auto run = [=](const Buffers& buffers) {
    std::atomic<std::int64_t> flawed = count;
    tasks.run([&](std::int64_t begin, std::int64_t end) {
      void* own = static_cast<std::byte*>(buffers.scratch) + tasks.indexOf(begin) * crew.bytes;
      const std::int64_t stop = crew.work(step, {buffers.inputs, buffers.outputs, own}, begin, end);
      for (std::int64_t first = flawed; stop < std::min(end, first);)
        flawed.compare_exchange_weak(first, stop);
    });
    if (flawed == count) return;
    if (count == 1) fail("{} {}", Input(step.argument), crew.flaw);
    fail("matrix {} in the batch of {} {}", flawed.load(), Input(step.argument), crew.flaw);
  };
  return {.run = run, .scratchBytes = tasks.count() * crew.bytes, .canFail = !crew.flaw.empty()};
}

}  // namespace dodiff::detail
