// From a table of measurements to an ODE's constants, with their error bars.
//
//   fit_kinetics data/kinetics.csv
//
// A turns into B, and B into C. The table has the concentrations of A and B over time. It is simulated, from
// rates of 0.8 and 0.25 and a start of 2, with normal noise of 0.02.

#include <iostream>

#include <dodiff/dodiff.hpp>

int main(int argc, char** argv) try {
  using namespace dodiff;
  if (argc != 2) throw Error("usage: fit_kinetics FILE.csv");
  const CsvTable table = loadCsv(argv[1]);
  const NDArray times = table.numbers({"minutes"}, {DataType::Float64}).reshape({-1});
  const NDArray seen = table.numbers({"A", "B"}, {DataType::Float64});

  SameDiff sd;
  auto first = sd.var("rate of A to B", NDArray::scalar(1.0));
  auto second = sd.var("rate of B to C", NDArray::scalar(0.1));
  auto start = sd.var("A at the start", NDArray::scalar(1.0));
  auto slope = [&](const SDVariable& /*t*/, const SDVariable& y) {
    return stackAlong({-first * y[0], first * y[0] - second * y[1]});
  };
  auto path = solveOde(stackAlong({start, zerosLike(start)}), times, slope);  // [times, 2]

  const LeastSquaresResult fit = fitLeastSquares(path - seen, {}, {.bounds = {{first, 0}, {second, 0}}});
  std::cout << fit << '\n';
  return fit.converged ? 0 : 1;
} catch (const dodiff::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
