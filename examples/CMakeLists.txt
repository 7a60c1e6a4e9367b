foreach(example custom_op fashion_mnist fit_line gaussian_process oscillator poisson rosenbrock tour)
  dodiff_program(${example} ${example}.cpp)
endforeach()
