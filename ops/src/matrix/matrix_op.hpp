// The base of the ops that give each matrix of a batch to LAPACK.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <limits>

#include "autodiff/prepared_op.hpp"
#include "linalg/array/strides.hpp"
#include "linalg/lapack/factorizations.hpp"
#include "linalg/lapack/open_blas.hpp"
#include "linalg/threads/tasks.hpp"
#include "matrix/matrix_rules.hpp"

namespace dodiff::detail {

/// The sizes of the first argument's matrices, and the columns of the last argument's.
struct MatrixSizes {
  std::int64_t rows, columns, lastColumns;
};

/// `Op::Worker<T>` is made of a Workspace and the MatrixSizes, and called with the op and the Buffers of one
/// matrix. It returns false on a matrix that is as `Op::flaw` says. The arguments' batches broadcast.
template <class Op>
class MatrixOp : public PreparedOp<Op> {
 public:
  using PreparedOp<Op>::PreparedOp;

  /// Whether a matrix with a NaN or an infinity gives all NaN, and is kept from LAPACK, which may hang on
  /// one.
  static constexpr bool wantsFinite = true;

  /// The outputs that are null for the worker, if none of them is used.
  static constexpr std::array<bool, 3> optional = {};

 protected:
  Input matrices(InputTypes inputs, int index, bool square) const {
    Input a(*this, inputs, index);
    a.requireType(types::differentiable);
    a.requireRankAtLeast(2);
    if (square && !mayEqual(a.shape[-2], a.shape[-1]))
      fail("{} has shape {}, but its last two sizes must be equal", a, a.shape);
    if (subShape(a.shape, a.shape.rank() - 2, a.shape.rank()).elementCount() > mostFactorizedElements)
      fail("{} has shape {}, but a matrix can have at most {} elements", a, a.shape, mostFactorizedElements);
    return a;
  }

  static Shape within(const Shape& batch, std::initializer_list<std::int64_t> sizes) {
    std::vector<std::int64_t> all = batch.toVector();
    all.insert(all.end(), sizes);
    return all;
  }

 private:
  /// Where the matrices of the arguments and the outputs are.
  struct Layout {
    explicit Layout(const KernelRequest& request)
        : sizes{request.inputs[0].shape[-2], request.inputs[0].shape[-1], request.inputs.back().shape[-1]},
          outputs(request.outputs.begin(), request.outputs.end()) {
      const Shape shape =
          Op::arity == 1 ? batchOf(request.inputs[0].shape) : batchOf(request.outputs[0].shape);
      std::vector<Strides> strides;
      for (const TensorType& input : request.inputs) {
        strides.push_back(stridesOver(batchOf(input.shape), shape));
        for (std::int64_t& stride : strides.back()) stride *= input.shape[-2] * input.shape[-1];
      }
      const Runs runs(shape, strides);
      batch = runs.outer;
      batch.push_back(runs.run);
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        outputs[i].shape = subShape(outputs[i].shape, shape.rank(), outputs[i].shape.rank());
        outputBytes[i] = byteCount(outputs[i].shape, outputs[i].dataType);
        spares = spares && (!Op::optional[i] || request.unusedOutputs.has(i));
      }
    }

    MatrixSizes sizes;
    std::vector<Dimension> batch;
    Types outputs;  // of one matrix
    std::array<std::size_t, 3> outputBytes = {};
    bool spares = true;
  };

  /// Calls the worker on one matrix, but for the matrices that LAPACK does not take.
  template <class T, class Worker>
  bool work(Worker& worker, const Layout& layout, const Buffers& one) const {
    const std::span a(one.input<T>(0), layout.sizes.rows * layout.sizes.columns);
    const auto isFinite = [](T x) { return std::isfinite(std::real(x)) && std::isfinite(std::imag(x)); };
    if (a.empty() && layout.outputBytes[0] == 0) return true;
    if (!Op::wantsFinite || std::ranges::all_of(a, isFinite))
      return worker(static_cast<const Op&>(*this), one);
    for (std::size_t i = 0; i < layout.outputs.size(); ++i) {
      if (one.outputs[i] == nullptr) continue;
      std::fill_n(static_cast<RealOf<T>*>(one.outputs[i]), layout.outputBytes[i] / sizeof(RealOf<T>),
                  std::numeric_limits<RealOf<T>>::quiet_NaN());
    }
    return true;
  }

  /// Returns the first of these matrices that is flawed, or else `end`.
  template <class T>
  std::int64_t workThrough(const Layout& layout, const Buffers& all, std::int64_t index,
                           std::int64_t end) const {
    Workspace space(all.scratch);
    typename Op::template Worker<T> worker(space, layout.sizes);
    for (Odometer at(layout.batch, index); index < end; ++index, at.next()) {
      std::array<const void*, Op::arity> inputs{};
      std::array<void*, 3> outputs{};
      for (int i = 0; i < Op::arity; ++i) inputs[i] = all.input<T>(i) + at.offset(i);
      for (int i = 0; i < std::ssize(layout.outputs); ++i) {
        if (!Op::optional[i] || !layout.spares)
          outputs[i] = all.output<std::byte>(i) + index * layout.outputBytes[i];
      }
      if (!work<T>(worker, layout, {inputs.data(), outputs.data(), nullptr})) break;
    }
    return index;
  }

  Kernel prepareKernel(const KernelRequest& request) const final {
    prepareBlas();
    const Layout layout(request);
    const auto [rows, columns, lastColumns] = layout.sizes;
    const std::int64_t count = positionCount(layout.batch);
    const Tasks tasks(count, grainFor(rows * columns * lastColumns + 500));
    return dispatch<types::differentiable>(request.inputs[0].dataType, [&]<class T>() {
      Workspace counted;
      [[maybe_unused]] const typename Op::template Worker<T> sized(counted, layout.sizes);
      const auto run = [this, layout, tasks, count, bytes = counted.bytes()](const Buffers& buffers) {
        std::atomic<std::int64_t> flawed = count;
        tasks.run([&](std::int64_t begin, std::int64_t end) {
          void* own = static_cast<std::byte*>(buffers.scratch) + tasks.indexOf(begin) * bytes;
          const std::int64_t stop =
              workThrough<T>(layout, {buffers.inputs, buffers.outputs, own}, begin, end);
          for (std::int64_t first = flawed; stop < std::min(end, first);)
            flawed.compare_exchange_weak(first, stop);
        });
        if (flawed == count) return;
        if (count == 1) fail("{} {}", Input(this->arg()), Op::flaw);
        fail("matrix {} in the batch of {} {}", flawed.load(), Input(this->arg()), Op::flaw);
      };
      return Kernel{
          .run = run, .scratchBytes = tasks.count() * counted.bytes(), .canFail = !Op::flaw.empty()};
    });
  }
};

}  // namespace dodiff::detail
