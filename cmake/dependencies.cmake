find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(xsimd REQUIRED)
find_package(xtensor REQUIRED)
# Asked of find_package, a version would rule out xsimd's later major versions too.
if(xsimd_VERSION VERSION_LESS 8)
  message(FATAL_ERROR "dodiff needs xsimd 8 or later, as in Debian 12 or Ubuntu 24.04, but found ${xsimd_VERSION}")
endif()

# xtensor-blas's own package file would link whichever BLAS it finds first; the kernels need OpenBLAS.
find_path(DODIFF_XTENSOR_BLAS_INCLUDE_DIR xtensor-blas/xblas.hpp REQUIRED)
find_library(DODIFF_OPENBLAS_LIBRARY openblas REQUIRED)
find_path(DODIFF_CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(DODIFF_CSV_LIBRARY csv REQUIRED)
# libzip's package file asks for its programs too, which Debian ships apart.
find_path(DODIFF_ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(DODIFF_ZIP_LIBRARY zip REQUIRED)
find_path(DODIFF_RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
