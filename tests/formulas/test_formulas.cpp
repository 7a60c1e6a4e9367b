// Each elementwise function's formula against its precompiled loop, bit for bit.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <numbers>
#include <optional>
#include <random>
#include <set>
#include <sstream>

#include "autodiff/graph.hpp"
#include "interpreter.hpp"
#include "linalg/tiles/tile_spec.hpp"
#include "support/support.hpp"

namespace {

using detail::ElementCode;
using detail::Formula;
using Operation = Formula::Operation;

constexpr std::array allTypes = {DataType::Bool,    DataType::Int8,      DataType::UInt8,
                                 DataType::Int32,   DataType::Int64,     DataType::Float32,
                                 DataType::Float64, DataType::Complex64, DataType::Complex128};

struct Function {
  std::string opName;
  ElementCode code;
};

/// Adds the elementwise terms of the op's tile program, as a back end would find them.
void addTermsOf(const DifferentialFunction& op, std::map<Formula (*)(), Function>& functions) {
  const auto typesOf = [](const SDVariables& variables) {
    std::vector<TensorType> types;
    for (const SDVariable& variable : variables) types.push_back({variable.dataType(), variable.shape()});
    return types;
  };
  const std::vector<TensorType> inputs = typesOf(op.args());
  const std::vector<TensorType> outputs = typesOf(op.outputVariables());
  const std::vector<const NDArray*> constants(inputs.size());
  detail::KernelRequest request{inputs, outputs, constants};
  for (std::size_t i = 2; i < outputs.size(); ++i) request.unusedOutputs.add(i);  // or a norm takes no tiles
  const detail::Kernel kernel = detail::Access::prepare(op, request);
  if (!kernel.tiles) return;
  for (const detail::TileSpec::Term& term : kernel.tiles->terms) {
    if (const auto* map = std::get_if<detail::TileSpec::Map>(&term.rule))
      functions.try_emplace(map->code.formula, Function{std::string(op.opName()), map->code});
  }
}

/// Offers each built-in op one to three vectors of each type, so that a new op is found with no list to join.
std::vector<Function> allFunctions() {
  std::map<Formula (*)(), Function> functions;
  SameDiff sd;
  const SDVariable condition = sd.placeHolder("condition", DataType::Bool, {4});
  const Attributes attributes = {{"dimension", std::vector<std::int64_t>{0}}};
  for (const DataType type : allTypes) {
    const SDVariable x = sd.placeHolder(std::string(toString(type)), type, {4});
    for (const std::string& name : builtInOps().opNames()) {
      for (const SDVariables& arguments : std::vector<SDVariables>{{x}, {x, x}, {x, x, x}, {condition, x, x}})
        errorOf([&] {
          addTermsOf(sd.addOp(builtInOps().find(name)->factory(arguments, attributes)), functions);
        });
    }
    for (const DataType other : allTypes) addTermsOf(*cast(x, other).creator(), functions);
    if (type == DataType::Float32 || type == DataType::Float64)
      addTermsOf(*layerNorm(x, {}, {}).creator(), functions);
  }
  std::vector<Function> list;
  for (const auto& [formula, function] : functions) list.push_back(function);
  return list;
}

/// The edges of the type, and of the ranges within which the kernels approximate or scale.
template <class T>
std::vector<T> specialValues() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {T(0), T(1), Limits::max(), Limits::lowest(), Limits::min()};
  if constexpr (std::floating_point<T>) {
    values = {0,
              Limits::denorm_min(),
              Limits::min(),
              Limits::epsilon(),
              Limits::max(),
              Limits::infinity(),
              Limits::quiet_NaN()};
    for (const double size : {0.5, 1.0, 2.0, 2.5, std::numbers::pi, 20.0, 88.5, 104.0, 127.5, 256.0, 709.5,
                              746.0, 1e7, 0x1p31, 0x1p63})
      values.push_back(size);
    for (const T value : std::vector(values)) values.push_back(-value);
  } else if constexpr (!std::same_as<T, bool>) {
    values.insert(values.end(), {T(-1), T(2), T(-2), T(7), T(-7), T(Limits::max() - 1)});
  }
  return values;
}

template <class T>
T randomValue(std::mt19937_64& random) {
  const std::uint64_t bits = random();
  if constexpr (std::same_as<T, bool>) {
    return bits % 2 == 1;
  } else if constexpr (std::integral<T>) {
    return static_cast<T>(static_cast<std::int64_t>(bits) >> (random() % 64));
  } else {
    const int kind = static_cast<int>(random() % 4);
    const int reach = kind == 0 ? std::numeric_limits<T>::max_exponent + 20 : kind == 1 ? 12 : 3;
    return std::ldexp(std::uniform_real_distribution<T>(-1, 1)(random),
                      std::uniform_int_distribution(-reach, reach)(random));
  }
}

/// What an input is given: first special values, and then random ones.
struct Samples {
  Samples(DataType type, std::mt19937_64& random) {
    const auto fill = [&]<class T>(T) {
      if constexpr (std::is_arithmetic_v<T>) {
        for (const T value : specialValues<T>()) special.emplace_back(value);
        while (others.size() < count) others.emplace_back(randomValue<T>(random));
      } else {
        using Part = typename T::value_type;
        const std::vector<Part> parts = {
            0, -0.0, 1, -2, 1e30, Part(infinity), Part(-infinity), Part(notANumber)};
        for (const Part real : parts) {
          for (const Part imaginary : parts) special.emplace_back(T(real, imaginary));
        }
        while (others.size() < count)
          others.emplace_back(T{randomValue<Part>(random), randomValue<Part>(random)});
      }
    };
    std::visit(fill, numberAt(std::array<std::uint64_t, 2>().data(), type));
  }

  static constexpr std::size_t count = 1000;
  std::vector<Number> special, others;
};

/// Lists of inputs: combinations of special values, which are all there are for up to two inputs, and then
/// random ones.
std::vector<std::vector<Number>> casesFor(const Formula& formula) {
  std::mt19937_64 random(1);
  std::vector<Samples> samples;
  std::size_t combinations = 1;
  for (const Formula::Instruction& instruction : formula.instructions) {
    if (instruction.operation == Operation::Input)
      combinations *= samples.emplace_back(instruction.type, random).special.size();
  }
  std::vector<std::vector<Number>> cases;
  for (std::size_t number = 0; number < combinations;
       number += samples.size() > 2 && combinations > 5000 ? 13 : 1) {
    std::vector<Number>& inputs = cases.emplace_back();
    for (std::size_t rest = number; const Samples& each : samples) {
      inputs.push_back(each.special[rest % each.special.size()]);
      rest /= each.special.size();
    }
  }
  for (std::size_t i = 0; i < Samples::count; ++i) {
    std::vector<Number>& inputs = cases.emplace_back();
    for (const Samples& each : samples) inputs.push_back(each.others[i]);
  }
  return cases;
}

std::vector<Number> byLoop(const ElementCode& code, std::span<const std::vector<Number>> cases) {
  using Storage = std::vector<std::complex<double>>;  // as wide and as aligned as any
  std::vector<Storage> columns(cases.front().size(), Storage(cases.size()));
  std::vector<const void*> inputs;
  for (Storage& column : columns) {
    for (std::size_t i = 0; i < cases.size(); ++i)
      std::visit([&]<class T>(T value) { reinterpret_cast<T*>(column.data())[i] = value; },
                 cases[i][inputs.size()]);
    inputs.push_back(column.data());
  }
  Storage out(cases.size());
  code.loop(std::ssize(cases), out.data(), inputs.data(), 0);
  std::vector<Number> results;
  for (std::size_t i = 0; i < cases.size(); ++i)
    results.push_back(
        numberAt(reinterpret_cast<const std::byte*>(out.data()) + i * sizeOf(code.result), code.result));
  return results;
}

/// Every bit of a number. With `anyNaN`, all NaNs look the same.
std::string bitsOf(const Number& number, bool anyNaN) {
  const auto ofReal = [&](auto value) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    return anyNaN && std::isnan(value) ? "NaN" : std::to_string(bits);
  };
  const auto ofAny = [&]<class T>(T value) -> std::string {
    if constexpr (std::is_arithmetic_v<T>) {
      return ofReal(value);
    } else {
      return ofReal(value.real()) + ' ' + ofReal(value.imag());
    }
  };
  return std::visit(ofAny, number);
}

std::string textOf(const std::vector<Number>& numbers) {
  std::ostringstream text;
  text.precision(17);
  for (const Number& number : numbers)
    std::visit([&](auto value) { text << toString(dataTypeOf<decltype(value)>()) << ' ' << +value << "  "; },
               number);
  return text.str();
}

bool has(const Formula& formula, const std::set<Operation>& operations) {
  return std::ranges::any_of(formula.instructions,
                             [&](const auto& each) { return operations.contains(each.operation); });
}

/// The first case in which the formula and the loop differ; empty if there is none.
std::string differenceOf(const Formula& formula, const ElementCode& code) {
  using enum Operation;
  const bool anyNaN = has(formula, {Add, Subtract, Multiply, Divide, MultiplyAdd, Sqrt, Call});
  std::vector<std::vector<Number>> cases;
  std::vector<Number> expected;
  for (const std::vector<Number>& inputs : casesFor(formula)) {
    try {
      expected.push_back(interpret(formula, inputs, Callees::ByName));
      cases.push_back(inputs);
    } catch (const std::domain_error&) {
      if (!code.canFail || errorOf([&] { byLoop(code, {&inputs, 1}); }).empty())
        return "only the formula fails on " + textOf(inputs);
    }
  }
  const std::vector<Number> together = byLoop(code, cases);
  const bool calls = has(formula, {Call});
  for (std::size_t i = 0; i < cases.size(); ++i) {
    // A register of one element takes other branches than a full one, and a lone scalar no vector loop.
    std::vector<Number> others = {together[i]};
    if (i % 4 == 0 || cases[i].size() == 1) others.push_back(byLoop(code, {&cases[i], 1}).front());
    if (calls) others.push_back(interpret(formula, cases[i], Callees::ByAddress));
    for (const Number& other : others) {
      if (other.index() != expected[i].index() || bitsOf(other, anyNaN) != bitsOf(expected[i], anyNaN))
        return "of " + textOf(cases[i]) + "the formula gives " + textOf({expected[i]}) + "and not " +
               textOf(others);
    }
  }
  return {};
}

/// The one for Float32.
Function functionNamed(const std::vector<Function>& functions, const std::string& opName) {
  const auto found = std::ranges::find_if(functions, [&](const Function& each) {
    return each.opName == opName && each.code.formula().instructions.front().type == DataType::Float32;
  });
  REQUIRE(found != functions.end());
  return *found;
}

}  // namespace

TEST_CASE("each elementwise function's formula gives the bits of its loop") {
  const std::vector<Function> functions = allFunctions();
  for (const auto& [opName, code] : functions) {
    const std::string difference = differenceOf(code.formula(), code);
    INFO(opName << ": " << difference);
    CHECK(difference.empty());
  }
  // One of each way in which an op comes by its function, so that the search is known to find them.
  for (const char* opName : {"tanh", "clip", "broadcast_amax", "average_squares", "cast", "standardize"})
    functionNamed(functions, opName);
}

TEST_CASE("a formula with any one instruction changed gives other bits") {
  const ElementCode code = functionNamed(allFunctions(), "softsign").code;
  const Formula formula = code.formula();
  for (std::size_t i = 1; i < formula.instructions.size(); ++i) {
    Formula changed = formula;
    Formula::Instruction& instruction = changed.instructions[i];
    instruction = {
        Operation::Constant, instruction.type, {}, instruction.type == DataType::Bool ? 0U : 0x40400000U};
    INFO("instruction " << i);
    CHECK_FALSE(differenceOf(changed, code).empty());
  }
}

TEST_CASE("a formula is as short as its kernel, and spells an approximation out") {
  using enum Operation;
  const std::vector<Function> functions = allFunctions();
  const Formula relu = functionNamed(functions, "relu").code.formula();
  const std::vector<Formula::Instruction> expected = {{Input, DataType::Float32},
                                                      {Constant, DataType::Float32},
                                                      {LessEqual, DataType::Bool, {0, 1}},
                                                      {Select, DataType::Float32, {2, 1, 0}}};
  CHECK(relu.instructions == expected);
  CHECK(relu.result == 3);
  for (const char* opName : {"exp", "log", "tanh", "sigmoid", "erf", "tanh_gelu"})
    CHECK_FALSE(has(functionNamed(functions, opName).code.formula(), {Call}));
}
