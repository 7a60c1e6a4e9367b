dodiff_module(linalg
  UNITS "errors formulas array threads lapack" "elementwise reduce" "walk tiles"
  SOURCES
    array/data_type.cpp
    array/ndarray.cpp
    array/print.cpp
    array/scalar.cpp
    array/shape.cpp
    array/shape_rules.cpp
    array/slicing.cpp
    array/strides.cpp
    attention/attention.cpp
    attention/forward.cpp
    attention/gradient.cpp
    attention/head.cpp
    elementwise/conversion.cpp
    elementwise/draws.cpp
    elementwise/element_map.cpp
    errors/call_site.cpp
    formulas/number.cpp
    formulas/recorder.cpp
    lapack/factorizations.cpp
    lapack/open_blas.cpp
    product/blas.cpp
    product/blocked_gemm.cpp
    product/code_gemm.cpp
    product/indexed_product.cpp
    product/matrix_product.cpp
    product/panels.cpp
    product/sparse_product.cpp
    product/sparse_rows.cpp
    product/vector_gemm.cpp
    reduce/sum_runs.cpp
    reduce/summation.cpp
    simd/instruction_set.cpp
    threads/processors.cpp
    threads/thread_scratch.cpp
    threads/threads.cpp
    tiles/chains.cpp
    tiles/row_sums.cpp
    tiles/tile_layout.cpp
    tiles/tile_program.cpp
    tiles/tile_size.cpp
    tiles/tile_spec.cpp
    walk/indexing.cpp
    walk/matrix_copy.cpp
    walk/mosaic.cpp
    walk/strided_copy.cpp
    walk/walk.cpp
  LIBRARIES fmt::fmt Threads::Threads
  HEADERS xsimd xtensor)
target_include_directories(dodiff_linalg SYSTEM PRIVATE ${DODIFF_XTENSOR_BLAS_INCLUDE_DIR} ${DODIFF_RANDOM123_INCLUDE_DIR})
dodiff_private_open_blas(src/product/blas.cpp src/lapack/factorizations.cpp)

# This file must run on the processors that the rest cannot.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(JOIN DODIFF_ARCH_MACROS " " macros)
  set_source_files_properties(src/simd/instruction_set.cpp PROPERTIES COMPILE_OPTIONS -march=x86-64
    COMPILE_DEFINITIONS "DODIFF_ARCH=\"${DODIFF_ARCH}\";DODIFF_ARCH_MACROS=\" ${macros} \"")
endif()
