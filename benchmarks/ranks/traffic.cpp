#include "traffic.hpp"

#include <atomic>

#include <mpi.h>

namespace {

std::atomic<std::int64_t> summedBytes, shownBytes, endedWaits;

}  // namespace

bench::Traffic bench::Traffic::now() { return {summedBytes, shownBytes, endedWaits}; }

// All that dodiff sends is MPI_BYTE. The names are MPI's.
// NOLINTBEGIN(readability-identifier-naming)

int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request* request) {
  summedBytes += count;
  return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

int MPI_Ibcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm,
               MPI_Request* request) {
  int rank = 0;
  PMPI_Comm_rank(comm, &rank);
  if (rank == root) shownBytes += count;
  return PMPI_Ibcast(buffer, count, datatype, root, comm, request);
}

int MPI_Iallgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                   MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  shownBytes += sendcount;
  return PMPI_Iallgather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm, request);
}

int MPI_Testall(int count, MPI_Request* array_of_requests, int* flag, MPI_Status* array_of_statuses) {
  const int status = PMPI_Testall(count, array_of_requests, flag, array_of_statuses);
  if (*flag != 0) ++endedWaits;
  return status;
}

// NOLINTEND(readability-identifier-naming)
