find_package(benchmark REQUIRED)

dodiff_program(dodiff_bench core_ops.cpp further_models.cpp main.cpp models.cpp workload.cpp)
target_link_libraries(dodiff_bench PRIVATE benchmark::benchmark)
