foreach(example custom_op fashion_mnist fit_line tour)
  dodiff_program(${example} ${example}.cpp)
endforeach()
