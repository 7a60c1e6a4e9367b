// One table of ops and sample inputs drives every generic test.
#pragma once

#include <optional>

#include "support/support.hpp"

namespace dodiff::test {

/// How to draw one input.
struct Sample {
  enum class Domain {
    Any,
    Positive,  // from 0.5 up
    Unit,      // between -1 and 1
    Index,     // whole, from 0 up to `limit`
  };

  Sample(Shape sampleShape, Domain sampleDomain = Domain::Any)
      : shape(std::move(sampleShape)), domain(sampleDomain) {}
  static Sample indices(const Shape& shape, std::int64_t limit, DataType type);

  /// In the row's type, unless the sample has one of its own.
  NDArray draw(DataType rowType, std::uint64_t seed) const;

  Shape shape;
  Domain domain;
  std::int64_t limit = 0;
  std::optional<DataType> type;
};

using Samples = std::vector<Sample>;
using DataTypes = std::vector<DataType>;
using Build = std::function<SDVariable(const SDVariables&)>;

struct Row {
  std::string name;  // an opName, which the graph must then hold, or a function made of other ops
  DataTypes types;
  Build build;
  std::vector<Samples> cases;
};

inline const DataTypes floating = {DataType::Float32, DataType::Float64};
inline const DataTypes complexes = {DataType::Complex64, DataType::Complex128};
inline const DataTypes bytes = {DataType::Int8, DataType::UInt8};

DataTypes operator+(DataTypes a, const DataTypes& b);

inline const DataTypes differentiable = floating + complexes;
inline const DataTypes wholes = bytes + DataTypes{DataType::Int32, DataType::Int64};
inline const DataTypes reals = wholes + floating;
inline const DataTypes numeric = reals + complexes;
inline const DataTypes ordered = reals + DataTypes{DataType::Bool};
inline const DataTypes anyType = ordered + complexes;

/// Cases whose inputs all have the row's type, and cases of one such input.
std::vector<Samples> shaped(const std::vector<std::vector<Shape>>& cases);
std::vector<Samples> each(const std::vector<Shape>& shapes);

/// Builds an op through the registry: the way to one that has no public function.
Build registered(const std::string& opName, const Attributes& attributes = {});

/// A vjp for each element of y, in a loop.
SDVariable jacobianByLoop(const SDVariable& y, const SDVariable& x);

std::vector<Row> elementwiseRows();
std::vector<Row> structuredRows();
std::vector<Row> matrixRows();
std::vector<Row> networkRows();
std::vector<Row> imageRows();
std::vector<Row> shapeRows();
std::vector<Row> reductionRows();
std::vector<Row> regionRows();
std::vector<Row> solverRows();
std::vector<Row> allRows();

enum class Leaves { KnownSizes, UnknownSizes, Constants };

inline bool isDifferentiable(const SDVariable& variable) { return variable.dataType() >= DataType::Float32; }

/// One case of one row, built. Tests run it as in training, where dropout and batch norm do the most.
struct Instance {
  Instance(const Row& row, DataType type, const Samples& samples, Leaves leaves);

  /// The result, and its gradients under a random upstream gradient.
  SDVariables resultAndGradients();

  SameDiff sd;
  Arrays feeds;
  SDVariables inputs;
  SDVariable result;
};

}  // namespace dodiff::test
