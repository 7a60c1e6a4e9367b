# The files by which CMake and pkg-config find the installed libraries, wherever a prefix other than /usr is moved.
include(CMakePackageConfigHelpers)

install(DIRECTORY include/ TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/dodiff)
install(EXPORT dodiff NAMESPACE dodiff:: FILE dodiffTargets.cmake DESTINATION ${package_dir})
configure_file(cmake/dodiffConfig.cmake.in dodiffConfig.cmake @ONLY)
write_basic_package_version_file(dodiffConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/dodiffConfig.cmake ${PROJECT_BINARY_DIR}/dodiffConfigVersion.cmake
  DESTINATION ${package_dir})

# dodiff_pkg_config(<name> <description> <requirement> <flags for what a static library needs>)
function(dodiff_pkg_config name description requires needs)
  if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
    # Only by these names does pkg-config know the system's folders, and keep them from preceding the user's.
    set(libdir ${CMAKE_INSTALL_FULL_LIBDIR})
    set(includedir ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  else()
    file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    set(libdir "\${pcfiledir}/..")
    set(includedir "\${pcfiledir}/${to_headers}")
  endif()
  string(REPLACE - _ library ${name})
  if(BUILD_SHARED_LIBS)
    set(needs "")
  endif()
  configure_file(cmake/dodiff.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

dodiff_pkg_config(dodiff "${PROJECT_DESCRIPTION}" "" "-lfmt -lzip -lcsv -lz -pthread")
if(DODIFF_INTERCHANGE)
  dodiff_pkg_config(dodiff-interchange "ONNX, TensorFlow graphs and TensorBoard for dodiff"
    "dodiff = ${PROJECT_VERSION}" "-lonnx_proto -lprotobuf")
endif()
if(DODIFF_MPI)
  list(JOIN MPI_CXX_LIBRARIES " " mpi_libraries)
  dodiff_pkg_config(dodiff-mpi "Training on many processes for dodiff" "dodiff = ${PROJECT_VERSION}" "${mpi_libraries}")
endif()
