find_package(benchmark REQUIRED)

dodiff_program(dodiff_bench
  core_ops.cpp derivatives.cpp fit.cpp further_models.cpp growth.cpp larger_models.cpp main.cpp many_shapes.cpp
  models.cpp peak.cpp scalars.cpp scaling.cpp spellings.cpp tables.cpp workload.cpp)
target_link_libraries(dodiff_bench PRIVATE benchmark::benchmark)

# The peak is that of the kernels' instruction set.
set_source_files_properties(peak.cpp PROPERTIES COMPILE_OPTIONS "-march=${DODIFF_ARCH};-ffp-contract=fast")

if(DODIFF_MPI)
  dodiff_program(time_ranks ranks/main.cpp ranks/traffic.cpp workload.cpp)
  target_link_libraries(time_ranks PRIVATE dodiff::mpi MPI::MPI_CXX)
endif()

find_package(Ceres 2.1 QUIET)
if(Ceres_FOUND)
  add_library(checkers MODULE EXCLUDE_FROM_ALL checkers/checkers.cpp)
  target_link_libraries(checkers PRIVATE dodiff::dodiff Ceres::ceres)
  dodiff_warnings(checkers)

  # A peer, so it gets all that the compiler can do.
  add_library(jets MODULE peers/jets.cpp)
  target_link_libraries(jets PRIVATE Ceres::ceres)
  target_compile_options(jets PRIVATE -march=${DODIFF_ARCH} -ffp-contract=fast -fno-math-errno)
  dodiff_warnings(jets)
  add_dependencies(dodiff_bench jets)
endif()

if(DODIFF_INTERCHANGE)
  target_link_libraries(dodiff_bench PRIVATE dodiff::interchange)
  target_compile_definitions(dodiff_bench PRIVATE DODIFF_HAS_INTERCHANGE)
  dodiff_program(time_onnx minilm/time_onnx.cpp)
  target_link_libraries(time_onnx PRIVATE dodiff::interchange)
endif()
