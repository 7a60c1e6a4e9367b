dodiff_module(linalg
  SOURCES
    blas.cpp
    call_site.cpp
    conversion.cpp
    data_type.cpp
    element_map.cpp
    factorizations.cpp
    indexed_product.cpp
    instruction_set.cpp
    matrix_copy.cpp
    matrix_product.cpp
    ndarray.cpp
    open_blas.cpp
    print.cpp
    processors.cpp
    row_sums.cpp
    scalar.cpp
    shape.cpp
    shapes.cpp
    sparse_product.cpp
    sparse_rows.cpp
    strided_copy.cpp
    strides.cpp
    sum_runs.cpp
    summation.cpp
    thread_scratch.cpp
    threads.cpp
    tile_layout.cpp
    tile_program.cpp
    tile_spec.cpp
    tiled_gemm.cpp
    vector_gemm.cpp
    walk.cpp
  LIBRARIES fmt::fmt Threads::Threads
  HEADERS xsimd xtensor)
target_include_directories(dodiff_linalg SYSTEM PRIVATE ${DODIFF_XTENSOR_BLAS_INCLUDE_DIR})
dodiff_private_open_blas(src/blas.cpp src/factorizations.cpp)

# This file must run on the processors that the rest cannot.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(JOIN DODIFF_ARCH_MACROS " " macros)
  set_source_files_properties(src/instruction_set.cpp PROPERTIES COMPILE_OPTIONS -march=x86-64
    COMPILE_DEFINITIONS "DODIFF_ARCH=\"${DODIFF_ARCH}\";DODIFF_ARCH_MACROS=\" ${macros} \"")
endif()
