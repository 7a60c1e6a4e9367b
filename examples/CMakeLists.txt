# custom_op_test needs Catch2, so it is built with the tests.
foreach(example debugging fashion_mnist fit_line gaussian_process oscillator poisson rosenbrock tour)
  dodiff_program(${example} ${example}.cpp)
endforeach()
