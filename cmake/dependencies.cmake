find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(fmt REQUIRED)
find_package(xsimd REQUIRED)
find_package(xtensor REQUIRED)

# xtensor-blas's own package file would link whichever BLAS it finds first; the kernels need OpenBLAS.
find_path(DODIFF_XTENSOR_BLAS_INCLUDE_DIR xtensor-blas/xblas.hpp REQUIRED)
find_library(DODIFF_OPENBLAS_LIBRARY openblas REQUIRED)
