// resumable CHECKPOINT MODEL HISTORY: the process that test_checkpoints.cpp kills.

#include "noisy_model.hpp"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  dodiff::test::NoisyModel model;
  saveHistory(model.train({dodiff::checkpoints(argv[1], {.everySteps = 1})}, 60, 60), argv[3]);
  save(model.sd, argv[2]);
}
