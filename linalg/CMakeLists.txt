dodiff_module(linalg
  SOURCES
    blas.cpp
    call_site.cpp
    conversion.cpp
    data_type.cpp
    element_map.cpp
    factorizations.cpp
    indexed_product.cpp
    matrix_copy.cpp
    matrix_product.cpp
    ndarray.cpp
    open_blas.cpp
    print.cpp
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
    threads.cpp
    tile_layout.cpp
    tile_program.cpp
    tile_spec.cpp
    tiled_gemm.cpp
    vector_gemm.cpp
    walk.cpp
  LIBRARIES fmt::fmt Threads::Threads ${DODIFF_OPENBLAS_LIBRARY}
  HEADERS xsimd xtensor)
target_include_directories(dodiff_linalg SYSTEM PRIVATE ${DODIFF_XTENSOR_BLAS_INCLUDE_DIR})
