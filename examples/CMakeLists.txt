foreach(example custom_op fashion_mnist fit_line oscillator tour)
  dodiff_program(${example} ${example}.cpp)
endforeach()
