// Sampling a subject along a direction, once for all of its rows.
#pragma once

#include <map>

#include "checker/subject.hpp"

namespace dodiff::detail {

/// The sizes at an origin that steps and errors are measured by.
class Scales {
 public:
  Scales(const Subject& subject, const Origin& origin);

  struct OfRow {
    double size = 0;    // of its weighted outputs
    double slope = 0;   // the largest
    double effect = 0;  // the largest change that an input makes over a distance of its own size
    bool isDefined = true;
  };

  std::vector<double> typical;  // the size of each segment's inputs
  std::vector<OfRow> rows;
};

/// How far some neighbouring inputs of a segment move for each unit of distance.
struct Direction {
  std::size_t segment;
  std::size_t first;
  std::vector<double> rates;
};

class Probe {
 public:
  Probe(const Subject& subject, const Origin& origin, const Scales& scales, Direction direction);

  double symbolic(std::size_t row) const { return along_[row].slope; }
  Line line(std::size_t row, bool isHasty);

  /// The root of the sum of the squares of the terms of the symbolic slope.
  double spread(std::size_t row) const { return along_[row].spread; }

  /// The same for another matrix of the Jacobian's shape.
  double spreadOf(const std::vector<double>& matrix, std::size_t row) const;

  /// The central difference at a step near the one given.
  double differenceAt(std::size_t row, double step);

  /// The size of what is moved, and never 0.
  double scale() const { return scale_; }

 private:
  struct Along {
    double slope = 0;
    double spread = 0;
  };

  struct Samples {
    double step;
    std::vector<Sample> left;  // by row
    std::vector<Sample> right;
  };

  double firstStep() const;
  int numberOf(double step) const;
  Rung rung(std::size_t row, int number);
  std::vector<Sample> samplesAt(double distance) const;

  const Subject& subject_;
  const Origin& origin_;
  const Scales& scales_;
  Direction direction_;
  std::vector<Along> along_;  // by row
  double magnitude_;          // of what is moved
  double scale_;
  double reach_;
  double firstStep_;
  int shortest_;
  int longest_;
  int unit_;
  std::map<int, Samples> samples_;  // by the number of the step
};

}  // namespace dodiff::detail
