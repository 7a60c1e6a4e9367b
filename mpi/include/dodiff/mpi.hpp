// Training on many processes. Link with dodiff::mpi, and start the program with mpirun.
#pragma once

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/autodiff/op_registry.hpp"
#include "dodiff/train/cluster.hpp"

namespace dodiff::mpi {

/// All the processes that mpirun has started, or without it this one alone. Each must make the first call,
/// which waits for the others. That starts MPI, and ends it when the program ends, unless you have started it
/// yourself. One thread at a time may use the cluster.
Cluster world();

/// The sum of a numeric x over the ranks of world(), with the same bits on all. Each rank must run the same
/// such ops, in the same order and on the same shapes, or all get an error.
///
/// Its gradient is the allReduce of the gradients. So a rank's gradient is that of the sum of all ranks'
/// losses.
SDVariable allReduce(const Argument& x);

/// For `load`, of a model that has an allReduce.
void registerOps(OpRegistry& registry);

}  // namespace dodiff::mpi
