# With DODIFF_BUILD_FUZZERS, each program is a libFuzzer target. Without, it replays the inputs that once failed.
set(readers arrays checkpoint csv idx matrix_market model)
if(DODIFF_INTERCHANGE)
  list(APPEND readers onnx tensorflow)
endif()

add_library(fuzz_support OBJECT fuzz.cpp)
target_link_libraries(fuzz_support PUBLIC test_files)
dodiff_warnings(fuzz_support)
if(DODIFF_BUILD_FUZZERS)
  # Paths through the kernels would only be noise. Those of the ops' factories are not, but tracing each of
  # their modules' comparisons is slow.
  target_compile_options(dodiff_autodiff PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
  target_compile_options(dodiff_ops PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
  target_compile_options(dodiff_io PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(dodiff_train PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(dodiff_interchange PRIVATE -fsanitize=fuzzer-no-link)
  target_link_options(dodiff INTERFACE -fsanitize=fuzzer-no-link)
  target_link_options(fuzz_support PUBLIC -fsanitize=fuzzer)
else()
  target_sources(fuzz_support PRIVATE replay.cpp)
endif()

foreach(reader ${readers})
  dodiff_program(fuzz_${reader} ${reader}.cpp)
  target_link_libraries(fuzz_${reader} PRIVATE fuzz_support $<TARGET_NAME_IF_EXISTS:dodiff::interchange>)
  file(GLOB findings CONFIGURE_DEPENDS findings/${reader}/*)
  if(findings)
    add_test(NAME "what the ${reader} fuzzer found is read or refused" COMMAND fuzz_${reader} ${findings})
  endif()
endforeach()

dodiff_program(write_seeds write_seeds.cpp)
target_link_libraries(write_seeds PRIVATE test_support)
