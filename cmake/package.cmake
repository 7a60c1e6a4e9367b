# The Debian package, and the builds of the library for further instruction sets that go into it.

# glibc loads the best of these that the processor can run, so no code has to choose.
include(ExternalProject)
if(DODIFF_HWCAPS AND NOT BUILD_SHARED_LIBS)
  message(FATAL_ERROR "DODIFF_HWCAPS needs shared libraries, since the loader chooses among them")
endif()
foreach(level ${DODIFF_HWCAPS})
  set(folder ${PROJECT_BINARY_DIR}/${level})
  ExternalProject_Add(dodiff_${level}
    SOURCE_DIR ${PROJECT_SOURCE_DIR}
    BINARY_DIR ${folder}
    CMAKE_ARGS -DDODIFF_ARCH=${level} -DBUILD_TESTING=OFF -DDODIFF_BUILD_EXAMPLES=OFF -DDODIFF_INTERCHANGE=OFF
      -DDODIFF_MPI=OFF -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} -DCMAKE_BUILD_TYPE=$<CONFIG>
      -DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}
      -DCMAKE_SHARED_LINKER_FLAGS=-s -DCMAKE_SKIP_BUILD_RPATH=ON -DDODIFF_OPENBLAS_ARCHIVE=${DODIFF_OPENBLAS_ARCHIVE}
    BUILD_ALWAYS ON
    USES_TERMINAL_BUILD ON # one at a time
    INSTALL_COMMAND "")
  install(FILES ${folder}/$<TARGET_FILE_NAME:dodiff> ${folder}/$<TARGET_SONAME_FILE_NAME:dodiff>
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/glibc-hwcaps/${level})
endforeach()

file(GLOB pages docs/*)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(FILES ${pages} DESTINATION ${CMAKE_INSTALL_DOCDIR}/docs)
install(DIRECTORY examples TYPE DOC PATTERN CMakeLists.txt EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The dodiff project")
set(CPACK_PACKAGE_DESCRIPTION "The C++20 libraries, their headers and manual, and the dodiff program.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "catch2, libxtensor-dev")
include(CPack)
