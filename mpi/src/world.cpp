// Starting and ending MPI.

#include <algorithm>
#include <cstdlib>

#include <unistd.h>

#include "dodiff/mpi.hpp"

#include "linalg/errors/fail.hpp"
#include "linalg/threads/neighbours.hpp"
#include "mpi_ranks.hpp"

namespace dodiff::mpi {
namespace {

using namespace detail;

/// mpirun may have bound each rank to processors of its own, or to some that others share. Returns how many
/// ranks this machine has.
int shareProcessors() {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  int count = 1;
  MPI_Comm_size(machine, &count);
  const Affinity own = affinityOfProcess();
  std::vector<Affinity> all(count);
  MPI_Allgather(own.data(), sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, machine);
  MPI_Comm_free(&machine);
  const auto competes = [&](Affinity other) {
    CPU_AND_S(sizeof own, other.data(), other.data(), own.data());
    return CPU_COUNT_S(sizeof own, other.data()) != 0;
  };
  shareMachine(std::max(1, static_cast<int>(std::ranges::count_if(all, competes))), count);
  return count;
}

/// The child of a fork has no part in MPI.
void finalizeAtExit() {
  static const pid_t starter = getpid();
  std::atexit([] {
    int isFinalized = 0;
    MPI_Finalized(&isFinalized);
    if (isFinalized == 0 && getpid() == starter) MPI_Finalize();
  });
}

/// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, whoever calls it.
void closeWithMpi(MpiRanks& ranks) {
  const auto close = [](MPI_Comm, int, void* attribute, void*) {
    static_cast<MpiRanks*>(attribute)->close();
    return MPI_SUCCESS;
  };
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, &ranks);
}

Cluster started() {
  int isFinalized = 0;
  MPI_Finalized(&isFinalized);
  if (isFinalized != 0) fail("mpi::world: MPI has been finalised");
  int isStarted = 0;
  int threading = 0;
  MPI_Initialized(&isStarted);
  if (isStarted == 0) {
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
    finalizeAtExit();
  }
  MPI_Query_thread(&threading);
  int size = 1;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  // A network must be kept busy. Within one machine it is the processors that copy, so waking often only
  // costs.
  const std::chrono::microseconds nap(shareProcessors() == size ? 2000 : 100);
  const auto ranks = std::make_shared<MpiRanks>(threading == MPI_THREAD_MULTIPLE, nap);
  closeWithMpi(*ranks);
  return Ranks::asCluster(ranks);
}

}  // namespace

Cluster world() {
  static const Cluster& cluster = *new Cluster(started());  // MPI may end after static objects have
  return cluster;
}

}  // namespace dodiff::mpi
