// nist FOLDER
//
// Fits NIST's 27 nonlinear regression problems from both of their starts, with default options, and compares
// the results with the certified values. FOLDER has their files, such as Misra1a.dat, as Ceres Solver keeps
// them.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>
#include <numbers>
#include <sstream>

#include <dodiff/dodiff.hpp>

using namespace dodiff;

namespace {

using X = const SDVariable&;
using B = const SDVariables&;  // b[1] is the file's b1
using Model = SDVariable (*)(B b, X x);

SDVariable saturating(B b, X x) { return b[1] * (1 - exp(-b[2] * x)); }
SDVariable chwirut(B b, X x) { return exp(-b[1] * x) / (b[2] + b[3] * x); }
SDVariable lanczos(B b, X x) { return b[1] * exp(-b[2] * x) + b[3] * exp(-b[4] * x) + b[5] * exp(-b[6] * x); }
SDVariable gauss(B b, X x) {
  return b[1] * exp(-b[2] * x) + b[3] * exp(-square((x - b[4]) / b[5])) +
         b[6] * exp(-square((x - b[7]) / b[8]));
}
SDVariable cubics(B b, X x) {
  return (b[1] + x * (b[2] + x * (b[3] + x * b[4]))) / (1 + x * (b[5] + x * (b[6] + x * b[7])));
}
SDVariable enso(B b, X x) {
  const SDVariable angle = 2 * std::numbers::pi * x;
  const auto wave = [&](X phase, int first) { return b[first] * cos(phase) + b[first + 1] * sin(phase); };
  return b[1] + wave(angle / 12, 2) + wave(angle / b[4], 5) + wave(angle / b[7], 8);
}

const std::map<std::string, Model> models = {
    {"Bennett5", [](B b, X x) { return b[1] * pow(b[2] + x, -1 / b[3]); }},
    {"BoxBOD", saturating},
    {"Chwirut1", chwirut},
    {"Chwirut2", chwirut},
    {"DanWood", [](B b, X x) { return b[1] * pow(x, b[2]); }},
    {"ENSO", enso},
    {"Eckerle4", [](B b, X x) { return b[1] / b[2] * exp(-0.5 * square((x - b[3]) / b[2])); }},
    {"Gauss1", gauss},
    {"Gauss2", gauss},
    {"Gauss3", gauss},
    {"Hahn1", cubics},
    {"Kirby2", [](B b, X x) { return (b[1] + x * (b[2] + x * b[3])) / (1 + x * (b[4] + x * b[5])); }},
    {"Lanczos1", lanczos},
    {"Lanczos2", lanczos},
    {"Lanczos3", lanczos},
    {"MGH09", [](B b, X x) { return b[1] * (x * x + x * b[2]) / (x * x + x * b[3] + b[4]); }},
    {"MGH10", [](B b, X x) { return b[1] * exp(b[2] / (x + b[3])); }},
    {"MGH17", [](B b, X x) { return b[1] + b[2] * exp(-x * b[4]) + b[3] * exp(-x * b[5]); }},
    {"Misra1a", saturating},
    {"Misra1b", [](B b, X x) { return b[1] * (1 - pow(1 + b[2] * x / 2, -2)); }},
    {"Misra1c", [](B b, X x) { return b[1] * (1 - pow(1 + 2 * b[2] * x, -0.5)); }},
    {"Misra1d", [](B b, X x) { return b[1] * b[2] * x / (1 + b[2] * x); }},
    {"Nelson", [](B b, X x) { return b[1] - b[2] * x[0] * exp(-b[3] * x[1]); }},  // of log y
    {"Rat42", [](B b, X x) { return b[1] / (1 + exp(b[2] - b[3] * x)); }},
    {"Rat43", [](B b, X x) { return b[1] / pow(1 + exp(b[2] - b[3] * x), 1 / b[4]); }},
    {"Roszman1", [](B b, X x) { return b[1] - b[2] * x - atan2(b[3], x - b[4]) / std::numbers::pi; }},
    {"Thurber", cubics},
};

struct Dataset {
  explicit Dataset(const std::filesystem::path& path) {
    std::ifstream file(path);
    if (!file) throw Error("cannot read " + path.string());
    constexpr int linesAboveData = 60;
    std::vector<double> numbers;
    std::int64_t rows = 0;
    int lineNumber = 0;
    for (std::string line; std::getline(file, line);) {
      std::istringstream words(line);
      if (++lineNumber > linesAboveData) {
        const std::size_t before = numbers.size();
        for (double number = 0; words >> number;) numbers.push_back(number);
        rows += numbers.size() > before ? 1 : 0;
        continue;
      }
      std::string name;
      std::string sign;
      Parameter each{};
      if (words >> name >> sign >> each.starts[0] >> each.starts[1] >> each.value >> each.deviation &&
          sign == "=")
        parameters.push_back(each);
    }
    columns = transpose(NDArray::of({numbers.size()}, numbers).reshape({rows, -1}));
  }

  struct Parameter {
    std::array<double, 2> starts;
    double value, deviation;
  };
  std::vector<Parameter> parameters;
  NDArray columns;  // y, and then the predictors
};

double digitsOf(double found, double certified) {
  const double error = std::abs(found / certified - 1);
  return std::isnan(error) ? 0 : std::clamp(-std::log10(error), 0.0, 11.0);
}

/// A problem at one of its starts.
struct Run {
  Run(const std::string& name, const Dataset& given, int start) : data(given) {
    for (const auto& parameter : data.parameters)
      b.push_back(sd.var("b" + std::to_string(b.size()), NDArray::scalar(parameter.starts.at(start))));
    const SDVariable y = sd.constant(data.columns[0]);
    residuals = name == "Nelson" ? models.at(name)(b, sd.constant(data.columns[Slice{1}])) - log(y)
                                 : models.at(name)(b, sd.constant(data.columns[1])) - y;
  }

  /// The fewest right digits of any parameter, or of any standard error.
  double digits(const Arrays* errors = nullptr) const {
    double fewest = 11;
    for (std::size_t i = 0; i < data.parameters.size(); ++i) {
      fewest = std::min(fewest,
                        errors == nullptr
                            ? digitsOf(b[i + 1].getArr().toDouble(), data.parameters[i].value)
                            : digitsOf(errors->at(b[i + 1].name()).toDouble(), data.parameters[i].deviation));
    }
    return fewest;
  }

  const Dataset& data;
  SameDiff sd;
  SDVariables b = {SDVariable()};
  SDVariable residuals;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw Error("usage: nist FOLDER");
  int solved = 0;
  std::map<std::pair<bool, bool>, int>
      byLbfgs;  // by whether it has four digits, and whether it says that it converged
  std::cout << std::fixed << std::setprecision(1);
  for (const auto& entry : models) {
    const std::string& name = entry.first;
    const Dataset data(std::filesystem::path(argv[1]) / (name + ".dat"));
    for (const int start : {0, 1}) {
      const Run run(name, data, start);
      const LeastSquaresResult fit = fitLeastSquares(run.residuals);
      const bool isSolved = fit.converged && run.digits() >= 4 && run.digits(&fit.standardErrors) >= 3;
      solved += isSolved ? 1 : 0;
      const Run other(name, data, start);
      const LbfgsResult descent = fitLbfgs(square(other.residuals));
      ++byLbfgs[{other.digits() >= 4, descent.status == LbfgsStatus::Converged}];
      std::cout << std::setw(9) << name << ' ' << start + 1 << (isSolved ? "  solved" : "  MISSED") << " in "
                << std::setw(4) << fit.iterations << ", digits " << std::setw(4) << run.digits() << " and "
                << std::setw(4) << run.digits(&fit.standardErrors) << " | L-BFGS, digits " << std::setw(4)
                << other.digits() << ", " << descent << '\n';
    }
  }
  std::cout << "fitLeastSquares: " << solved
            << " of 54 have 4 digits of the parameters and 3 of their deviations\n"
            << "fitLbfgs: of " << byLbfgs[{true, true}] + byLbfgs[{true, false}] << " with 4 digits, "
            << byLbfgs[{true, true}] << " say that they converged; so do " << byLbfgs[{false, true}]
            << " of the others\n";
  return solved >= 53 ? 0 : 1;
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
