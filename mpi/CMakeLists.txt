# A library of its own, so that the core does not depend on MPI.
dodiff_library(dodiff_mpi mpi src/all_reduce.cpp src/channel.cpp src/mpi_ranks.cpp src/world.cpp)
set_target_properties(dodiff_mpi PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
target_include_directories(dodiff_mpi PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(dodiff_mpi PUBLIC dodiff::dodiff PRIVATE MPI::MPI_CXX Threads::Threads)
dodiff_sees_internals(dodiff_mpi)
dodiff_warnings(dodiff_mpi)

install(DIRECTORY include/ TYPE INCLUDE)
