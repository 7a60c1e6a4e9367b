find_package(Catch2 REQUIRED)
find_package(GTest REQUIRED)
include(Catch)

# The tests only call the library, so optimising them would cost more time than it saves.
add_compile_options(-O0)

if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  # A sanitizer's operator new ends the program where the standard one throws.
  add_link_options(-fno-sanitize-link-c++-runtime)
endif()

add_library(test_files STATIC support/files.cpp support/model_bytes.cpp)
target_include_directories(test_files PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_files PUBLIC dodiff::dodiff nlohmann_json::nlohmann_json ZLIB::ZLIB)
target_compile_options(test_files PRIVATE -O1) # the fuzzers spend time here
dodiff_warnings(test_files)

add_library(test_support STATIC
  op_table/elementwise_rows.cpp
  op_table/image_rows.cpp
  op_table/matrix_rows.cpp
  op_table/network_rows.cpp
  op_table/reduction_rows.cpp
  op_table/region_rows.cpp
  op_table/shape_rows.cpp
  op_table/solver_rows.cpp
  op_table/structured_rows.cpp
  op_table/table.cpp
  support/support.cpp
  train/split_models.cpp)
target_link_libraries(test_support PUBLIC test_files Catch2::Catch2WithMain Threads::Threads)
dodiff_warnings(test_support)

dodiff_program(dodiff_tests
  arrays/test_arithmetic.cpp
  arrays/test_brackets.cpp
  autodiff/test_checkpointing.cpp
  autodiff/test_control_flow.cpp
  autodiff/test_custom_op.cpp
  autodiff/test_custom_rules.cpp
  autodiff/test_debugging.cpp
  autodiff/test_derivatives.cpp
  autodiff/test_edits.cpp
  autodiff/test_equal_nodes.cpp
  autodiff/test_forward_mode.cpp
  autodiff/test_gradients.cpp
  autodiff/test_graph.cpp
  autodiff/test_kept_weights.cpp
  autodiff/test_network_steps.cpp
  autodiff/test_passes.cpp
  autodiff/test_plain_starts.cpp
  autodiff/test_plan.cpp
  autodiff/test_plan_cache.cpp
  autodiff/test_random_edits.cpp
  autodiff/test_random_graphs.cpp
  autodiff/test_singular_points.cpp
  autodiff/test_substitute.cpp
  autodiff/test_threads.cpp
  autodiff/test_vmap.cpp
  broadcast/test_broadcast.cpp
  checker/test_false_alarms.cpp
  checker/test_gradient_check.cpp
  checker/test_plain_functions.cpp
  checker/test_sharpness.cpp
  derivatives/test_dense_derivatives.cpp
  derivatives/test_sparse_derivatives.cpp
  fixtures/test_fixtures.cpp
  io/test_array_files.cpp
  io/test_csv.cpp
  io/test_idx.cpp
  io/test_matrix_market.cpp
  io/test_model_file.cpp
  io/test_published_weights.cpp
  io/test_replacing.cpp
  linalg/test_ndarray.cpp
  linalg/test_xtensor.cpp
  native/test_native_code.cpp
  native/test_same_bits.cpp
  native/test_stencils.cpp
  op_table/test_jacobians.cpp
  op_table/test_manual.cpp
  op_table/test_mutations.cpp
  op_table/test_names.cpp
  op_table/test_op_table.cpp
  op_table/test_under_vmap.cpp
  ops/test_accuracy.cpp
  ops/test_attention.cpp
  ops/test_convolution.cpp
  ops/test_ctc.cpp
  ops/test_images.cpp
  ops/test_indexing.cpp
  ops/test_linear_algebra.cpp
  ops/test_long_sums.cpp
  ops/test_losses.cpp
  ops/test_math.cpp
  ops/test_matmul.cpp
  ops/test_matrix_functions.cpp
  ops/test_normalization.cpp
  ops/test_quantized.cpp
  ops/test_random.cpp
  ops/test_reduce.cpp
  ops/test_sequence.cpp
  ops/test_softmax.cpp
  ops/test_sparse.cpp
  scalars/test_real.cpp
  train/test_accumulate.cpp
  train/test_checkpoint_refusals.cpp
  train/test_checkpoints.cpp
  train/test_evaluation.cpp
  train/test_fit.cpp
  train/test_fit_options.cpp
  train/test_history.cpp
  train/test_kept_statistics.cpp
  train/test_layers.cpp
  train/test_minimize.cpp
  train/test_tables.cpp
  train/test_updater_states.cpp
  train/test_updaters.cpp
  validation/test_validation.cpp)
target_link_libraries(dodiff_tests PRIVATE test_support xtensor)
include(op_table/compositions.cmake)
# The checker calls their functions millions of times.
set_source_files_properties(checker/test_gradient_check.cpp checker/test_plain_functions.cpp checker/test_sharpness.cpp
  PROPERTIES COMPILE_OPTIONS -O1)
catch_discover_tests(dodiff_tests WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

if(DODIFF_INTERCHANGE)
  add_subdirectory(interchange)
endif()
if(DODIFF_MPI)
  add_subdirectory(mpi)
endif()
add_subdirectory(c_source)
add_subdirectory(formulas)
add_subdirectory(fuzz)
add_subdirectory(hostile)
add_subdirectory(packages)
add_subdirectory(plain)
add_subdirectory(process)
add_subdirectory(scalars)
add_subdirectory(solvers)

dodiff_program(rewrite io/rewrite.cpp)
dodiff_program(load_by_name published/load_by_name.cpp)
dodiff_program(nist published/nist.cpp)
target_include_directories(load_by_name PRIVATE .)
dodiff_program(resumable train/resumable.cpp)
add_dependencies(dodiff_tests resumable)
set(command ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:resumable>)
list(JOIN command "\",\"" command)
set_source_files_properties(train/test_checkpoints.cpp PROPERTIES COMPILE_DEFINITIONS "RESUMABLE=\"${command}\"")

dodiff_program(dodiff_googletest validation/test_googletest.cpp)
target_link_libraries(dodiff_googletest PRIVATE GTest::gtest_main)
add_test(NAME "a report drops into a GoogleTest assertion" COMMAND dodiff_googletest)

if(BUILD_SHARED_LIBS)
  add_test(NAME "the library exports its public names alone" COMMAND ${CMAKE_COMMAND}
    -DLIBRARY=$<TARGET_FILE:dodiff> -P ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.cmake)
endif()
# does_not_compile(<type of x and y> <regular expression> <statement>...)
function(does_not_compile type expected)
  foreach(use ${ARGN})
    string(MAKE_C_IDENTIFIER "${type} ${use}" file)
    file(CONFIGURE OUTPUT ${file}.cpp CONTENT [[
#include <algorithm>
#include <dodiff/ops/math.hpp>
#include <dodiff/scalars/real.hpp>
void use(const dodiff::@type@& x, const dodiff::@type@& y) { @use@; }
]] @ONLY)
    set(name "`${use}` does not compile for ${type}, and the message says what would")
    add_test(NAME ${name} COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only
      "-I$<JOIN:$<TARGET_PROPERTY:dodiff,INTERFACE_INCLUDE_DIRECTORIES>,;-I>" ${file}.cpp COMMAND_EXPAND_LISTS)
    set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "error: .*${expected}")
  endforeach()
endfunction()
set(branches "if (x < y) return" "while (x > 1e-6) return" "std::max(x, y)" "bool b = x < y" "x < y ? x : y")
does_not_compile(SDVariable "use where, cond, eval" ${branches} "!x" "x > 0 && y > 0")
does_not_compile(Real "use where" ${branches} "if (x > 0 && isfinite(y)) return" "if (x) return" "static_cast<double>(x)")
# refuses_to_configure(<what> <regular expression> <system> <compiler> <version>)
function(refuses_to_configure what expected system compiler version)
  set(name "CMake says at once that ${what} will not do")
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -DCMAKE_SYSTEM_NAME=${system} -DCMAKE_SYSTEM_PROCESSOR=x86_64
    -DCMAKE_SIZEOF_VOID_P=8 -DCMAKE_CXX_COMPILER_ID=${compiler} -DCMAKE_CXX_COMPILER_VERSION=${version}
    -P ${PROJECT_SOURCE_DIR}/cmake/requirements.cmake)
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION ${expected})
endfunction()
refuses_to_configure(macOS "Linux alone" Darwin AppleClang 17.0)
refuses_to_configure("clang 14" "needs GCC 12" Linux Clang 14.0.6)
refuses_to_configure("GCC 11" "needs GCC 12" Linux GNU 11.4)
add_test(NAME "the manual's programs are those in examples"
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_snippets.cmake)
add_test(NAME "a module's folders depend one way"
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_folder_order.cmake)

if(DODIFF_BUILD_EXAMPLES)
  dodiff_program(custom_op_test ${PROJECT_SOURCE_DIR}/examples/custom_op_test.cpp)
  target_link_libraries(custom_op_test PRIVATE Catch2::Catch2WithMain xtensor)
  # Each of these checks its own result.
  foreach(example arrays check_derivatives custom_op_test debugging derivatives_at_scale equations gaussian_process
      oscillator poisson rosenbrock templated tour training_tour)
    add_test(NAME "example ${example}" COMMAND ${example})
  endforeach()
  if(TARGET bundle_adjustment)
    add_test(NAME "example bundle_adjustment reaches the cost of Ceres's Jets" COMMAND bundle_adjustment)
  endif()

  # example_prints(<test's name> <regular expression> <example> <argument>...)
  function(example_prints name expected)
    add_test(NAME "example ${name}" COMMAND ${ARGN})
    set_tests_properties("example ${name}" PROPERTIES PASS_REGULAR_EXPRESSION "${expected}" PROCESSORS 2
      SKIP_REGULAR_EXPRESSION "/usr/share/datasets/.*cannot be opened: No such file") # Fashion-MNIST is not installed
  endfunction()
  example_prints("fashion_mnist reaches 87%" "test accuracy: (8[7-9]|9[0-9])" fashion_mnist)
  example_prints("fashion_cnn reaches 80% on a tenth of the images" "test accuracy: [89][0-9]\\."
    fashion_cnn --examples 6000 --epochs 2)
  example_prints("quantized_network's codes reach 70% on a tenth of the images" "codes: [7-9][0-9]\\..*the same classes"
    quantized_network --examples 6000 --epochs 1)
  example_prints("graph_network reaches 80% on its own graph" "mean test accuracy: [89][0-9]\\." graph_network --seeds 2)
  example_prints("fit_kinetics finds the rate of its data" "converged.*rate of A to B = 0\\.(79|80)"
    fit_kinetics ${PROJECT_SOURCE_DIR}/examples/data/kinetics.csv)
  example_prints("recommender puts a held-out item among its first ten" "first ten: [4-9][0-9]\\." recommender)

  string(REPEAT "the quick brown fox jumps over the lazy dog, and then it naps. " 40 text)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/fox.txt "${text}")
  example_prints("char_transformer learns a sentence" "naps.*lazy dog, and then it naps"
    char_transformer --text fox.txt --steps 80 --sample 100)

  add_test(NAME "example csv_classifier has no checkpoint yet" COMMAND ${CMAKE_COMMAND} -E rm -f checkpoint.safetensors)
  example_prints("csv_classifier reaches 90% on the irises" "epoch 1/30.*Accuracy (0\\.9|1\\.0)"
    csv_classifier ${PROJECT_SOURCE_DIR}/examples/data/iris.csv species)
  set_tests_properties("example csv_classifier has no checkpoint yet" PROPERTIES FIXTURES_SETUP no_checkpoint)
  set_tests_properties("example csv_classifier reaches 90% on the irises" PROPERTIES FIXTURES_REQUIRED no_checkpoint)
endif()
