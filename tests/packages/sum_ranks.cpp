// Uses dodiff::mpi from an installed package. It adds the op but does not run it, and so does not start MPI.

#include <dodiff/dodiff.hpp>
#include <dodiff/mpi.hpp>

int main() {
  dodiff::SameDiff sd;
  const dodiff::SDVariable count = dodiff::mpi::allReduce(sd.constant(dodiff::NDArray::scalar(1.0)));
  return count.shape().rank();
}
