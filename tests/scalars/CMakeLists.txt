# The opt-in headers, where their libraries are installed.
find_package(Ceres 2.1 QUIET)
if(Ceres_FOUND)
  dodiff_program(dodiff_eigen_tests test_ceres.cpp test_eigen.cpp)
  target_link_libraries(dodiff_eigen_tests PRIVATE test_support Ceres::ceres)
  catch_discover_tests(dodiff_eigen_tests)
endif()
