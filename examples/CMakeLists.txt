foreach(example custom_op fashion_mnist fit_line oscillator poisson tour)
  dodiff_program(${example} ${example}.cpp)
endforeach()
