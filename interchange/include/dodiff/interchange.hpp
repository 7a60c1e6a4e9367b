// ONNX, TensorFlow graphs and TensorBoard. Link dodiff::interchange.
#pragma once

#include "dodiff/interchange/export.hpp"
#include "dodiff/interchange/import.hpp"
#include "dodiff/interchange/op_mapping.hpp"
#include "dodiff/interchange/tensor_board.hpp"
