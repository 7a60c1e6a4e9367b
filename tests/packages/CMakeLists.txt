if(NOT CMAKE_CROSSCOMPILING)
  add_test(NAME "outside programs use the installed package"
    COMMAND ${CMAKE_COMMAND} -DBINARY_DIR=${PROJECT_BINARY_DIR} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/work
      -DINTERCHANGE=${DODIFF_INTERCHANGE} -DMPI=${DODIFF_MPI} -DPROGRAM=${DODIFF_PROGRAM}
      -P ${CMAKE_CURRENT_SOURCE_DIR}/check_install.cmake)
endif()

# That test builds them. This target is for the warnings and the linter.
file(GLOB programs CONFIGURE_DEPENDS train_network.cpp ../compatibility/*.cpp)
add_library(outside_programs OBJECT ${programs} $<$<BOOL:${DODIFF_INTERCHANGE}>:round_trip.cpp>
  $<$<BOOL:${DODIFF_MPI}>:sum_ranks.cpp>)
target_link_libraries(outside_programs PRIVATE dodiff::dodiff $<TARGET_NAME_IF_EXISTS:dodiff::interchange>
  $<TARGET_NAME_IF_EXISTS:dodiff::mpi>)
dodiff_warnings(outside_programs)
