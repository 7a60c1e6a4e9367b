dodiff_module(broadcast AFTER ops
  SOURCES aligned_function.cpp base_broadcast_op.cpp bias_add.cpp family.cpp)
