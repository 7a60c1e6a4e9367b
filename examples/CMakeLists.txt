# custom_op_test needs Catch2, so it is built with the tests.
foreach(example arrays char_transformer check_derivatives csv_classifier debugging derivatives_at_scale equations
    fashion_cnn fashion_mnist fit_kinetics fit_line gaussian_process gpt2_lora graph_network oscillator
    pendulum_to_c poisson quantized_network recommender rosenbrock templated tour training_tour)
  dodiff_program(${example} ${example}.cpp)
endforeach()
if(DODIFF_INTERCHANGE)
  dodiff_program(fine_tune fine_tune.cpp)
  target_link_libraries(fine_tune PRIVATE dodiff::interchange)
endif()
if(DODIFF_MPI)
  dodiff_program(many_ranks many_ranks.cpp)
  target_link_libraries(many_ranks PRIVATE dodiff::mpi)
endif()
find_package(Ceres 2.1 QUIET)
if(Ceres_FOUND)
  dodiff_program(bundle_adjustment bundle_adjustment.cpp)
  target_link_libraries(bundle_adjustment PRIVATE Ceres::ceres)
endif()
