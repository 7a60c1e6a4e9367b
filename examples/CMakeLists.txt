# custom_op_test needs Catch2, so it is built with the tests.
foreach(example char_transformer check_derivatives csv_classifier debugging derivatives_at_scale fashion_cnn
    fashion_mnist fit_line gaussian_process gpt2_lora graph_network oscillator pendulum_to_c poisson
    quantized_network recommender rosenbrock tour training_tour)
  dodiff_program(${example} ${example}.cpp)
endforeach()
if(DODIFF_INTERCHANGE)
  dodiff_program(fine_tune fine_tune.cpp)
  target_link_libraries(fine_tune PRIVATE dodiff::interchange)
endif()
