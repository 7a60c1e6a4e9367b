#include "native/unrolling.hpp"

#include <algorithm>
#include <utility>

#include "linalg/array/array_access.hpp"
#include "linalg/formulas/number.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {

/// Unrolls one instruction.
class Unroller::Work {
 public:
  Work(Unroller& unroller, const Instruction& instruction)
      : unroller_(unroller),
        program_(unroller.program_),
        builder_(unroller.builder_),
        instruction_(instruction) {}

  void unroll() {
    const Kernel& kernel = instruction_.kernel;
    if (kernel.tiles) return add(*kernel.tiles, none, {});
    if (kernel.product) return write(0, productOf(*kernel.product, 0, 1));
    if (const auto* step = workOf<EpilogueStep>(kernel)) {
      const Scalars product = productOf(*step->product(), step->input, step->lastInput);
      if (step->madeOutput) write(*step->madeOutput, product);
      return add(step->tiles, step->input, product);
    }
    if (workOf<MoveStep>(kernel) != nullptr) return write(0, whole(0));
    std::visit([&](const auto& step) { add(step); }, *workOf<ArrayStep>(kernel));
  }

  void edit(const ScatterStep& step) const {
    const DataType type = step.places.type;
    const auto [outer, length, inner] = step.places.x;
    const auto size = static_cast<std::int64_t>(sizeOf(type));
    for (std::int64_t position = 0; position < step.places.count; ++position) {
      const ScalarId bytes = builder_.compute(Multiply, DataType::Int64, checkedIndex(step.places, position),
                                              builder_.integer(inner * size));
      for (std::int64_t i = 0; i < outer * inner; ++i) {
        const Place place{Place::Base::Output, 0, (i / inner * length * inner + i % inner) * size};
        const ScalarId update = read(2, (i / inner * step.places.count + position) * inner + i % inner);
        builder_.store(type, place, combined(step, builder_.load(type, place, bytes), update), bytes);
      }
    }
  }

 private:
  using enum ScalarInstruction::Operation;
  using Scalars = std::vector<ScalarId>;

  ValueId rootOf(std::size_t input) const { return program_.rootOf(instruction_.inputs[input]); }
  const TensorType& typeOf(std::size_t input) const {
    return program_.values[instruction_.inputs[input]].type;
  }
  bool isMade(std::size_t input) const { return unroller_.starts_[rootOf(input)] != none; }

  Place placeOf(std::size_t input, std::int64_t element) const {
    std::size_t& place = unroller_.inputPlaces_[rootOf(input)];
    if (place == none) {
      place = unroller_.step_.inputs.size();
      unroller_.step_.inputs.add(rootOf(input));
    }
    return {Place::Base::Input, place, element * static_cast<std::int64_t>(sizeOf(typeOf(input).dataType))};
  }

  ScalarId read(std::size_t input, std::int64_t element) const {
    if (isMade(input)) return unroller_.elements_[unroller_.starts_[rootOf(input)] + element];
    const Value& value = program_.values[rootOf(input)];
    const DataType type = typeOf(input).dataType;
    if (value.source != Value::Source::Constant || !value.array)
      return builder_.load(type, placeOf(input, element));
    return builder_.constantAt(type,
                               static_cast<const std::byte*>(rawData(*value.array)) + element * sizeOf(type));
  }

  Scalars whole(std::size_t input) const {
    Scalars elements(typeOf(input).shape.elementCount());
    for (std::int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = read(input, i);
    return elements;
  }

  ScalarId& result(std::size_t output, std::int64_t element) const {
    return unroller_.elements_[unroller_.starts_[instruction_.outputs[output]] + element];
  }

  void write(std::size_t output, const Scalars& elements) const {
    for (std::int64_t i = 0; i < std::ssize(elements); ++i) result(output, i) = elements[i];
  }

  void require(ScalarId condition, ScalarId reported, std::function<void(std::int64_t)> raise) const {
    if (builder_.bitsOf(condition) == UINT64_MAX) return;
    unroller_.step_.failures.push_back({std::move(raise), {instruction_.node}});
    builder_.require(condition, unroller_.step_.failures.size(), reported);
  }

  /// `given` is what it reads in place of one input.
  void add(const TileSpec& spec, std::size_t replaced, const Scalars& given) const {
    Scalars values(spec.terms.size() * spec.count);
    const auto at = [&](std::size_t term, std::int64_t i) -> ScalarId& {
      return values[term * spec.count + i];
    };
    const auto countOf = [&](std::size_t term) {
      return spec.terms[term].perRow ? spec.count / spec.width : spec.count;
    };
    for (std::size_t term = 0; term < spec.terms.size(); ++term) {
      const auto& [rule, type, operands, perRow] = spec.terms[term];
      for (std::int64_t i = 0; i < countOf(term); ++i) {
        if (const auto* from = std::get_if<TileSpec::Read>(&rule)) {
          const std::int64_t place = from->walk.placeOf(i);
          at(term, i) = from->input == replaced ? given[place] : read(from->input, place);
        } else if (const auto* map = std::get_if<TileSpec::Map>(&rule)) {
          std::array<ScalarId, maxElementInputs> arguments{};
          std::ranges::transform(operands, arguments.begin(), [&](std::size_t each) { return at(each, i); });
          at(term, i) = apply(map->code, std::span(arguments).first(operands.size()));
        } else if (const auto* rows = std::get_if<TileSpec::MapRows>(&rule)) {
          const std::vector<Recipe>& results = unroller_.recipes_.ofRows(*rows, spec.width);
          const std::span row(&at(operands[0], i / std::ssize(results) * spec.width), spec.width);
          at(term, i) = results[i % results.size()].apply(builder_, row);
        } else {
          at(term, i) = at(operands[0], i / spec.width);
        }
      }
    }
    for (const TileSpec::Write& each : spec.writes) {
      const auto* scatter = std::get_if<TileSpec::Scatter>(&each.rule);
      for (std::int64_t i = 0; i < countOf(each.term); ++i)
        result(each.output, scatter != nullptr ? scatter->walk.placeOf(i) : i) = at(each.term, i);
    }
  }

  ScalarId apply(const ElementCode& code, std::span<const ScalarId> arguments) const {
    const auto check = [this](ScalarId isSound, ScalarId dividend) {
      require(isSound, dividend, failOnZeroDivisor);
    };
    return unroller_.recipes_[code].apply(builder_, arguments, check);
  }

  Scalars productOf(const ProductSpec& spec, std::size_t first, std::size_t second) const {
    const std::int64_t rows = spec.c[-2];
    const std::int64_t columns = spec.c[-1];
    const auto element = [&](const Factor& factor, std::int64_t matrix, std::int64_t row,
                             std::int64_t column) {
      const Strides& strides = factor.window.strides;
      const int rank = factor.shape.rank();
      std::int64_t place = factor.window.offset + (factor.adjoint ? column : row) * strides[rank - 2] +
                           (factor.adjoint ? row : column);
      for (int axis = -3; axis >= -rank; matrix /= spec.c[axis--])
        place += matrix % spec.c[axis] % factor.shape[axis] * strides[rank + axis];
      return place;
    };
    const bool fuses = types::floating.has(spec.type) && productsFuse();
    Scalars sums(spec.c.elementCount(), builder_.number(spec.type, 0));
    for (std::int64_t i = 0; i < std::ssize(sums); ++i) {
      const std::int64_t matrix = i / (rows * columns);
      for (std::int64_t k = 0; k < depthOf(spec); ++k) {
        const ScalarId a = read(first, element(spec.a, matrix, i / columns % rows, k));
        const ScalarId b = read(second, element(spec.b, matrix, k, i % columns));
        sums[i] =
            fuses ? builder_.compute(MultiplyAdd, spec.type, a, b, sums[i])
                  : builder_.compute(Add, spec.type, builder_.compute(Multiply, spec.type, a, b), sums[i]);
      }
    }
    return sums;
  }

  void add(const CopyStep& copy) const {
    for (const auto& [type, input, from, output, to] : copy.parts) {
      const Walk source(type.shape, from);
      const Walk target(type.shape, to);
      for (std::int64_t i = 0; i < type.shape.elementCount(); ++i)
        result(output, target.placeOf(i)) = read(input, source.placeOf(i));
    }
  }

  void add(const SumSpec& sum) const {
    const DataType wide = wideTypeOf(sum.type);
    const Walk targets = sum.targets();
    Scalars totals(sum.output.elementCount(), builder_.number(wide, 0));
    for (std::int64_t i = 0; i < targets.count(); ++i) {
      ScalarId& total = totals[targets.placeOf(i)];
      total = builder_.compute(Add, wide, total, builder_.convert(read(0, i), sum.type, wide));
    }
    for (ScalarId& total : totals)
      total = builder_.convert(builder_.compute(Divide, wide, total, builder_.number(wide, sum.divisor())),
                               wide, sum.type);
    write(0, totals);
  }

  /// As an Int64 that counts from 0.
  ScalarId checkedIndex(const GatherStep& step, std::int64_t position) const {
    constexpr DataType type = DataType::Int64;
    const ScalarId index = builder_.convert(read(1, position), typeOf(1).dataType, type);
    const std::int64_t size = step.x.length;
    const auto isBelow = [&](std::int64_t limit) {
      return builder_.compute(Less, type, index, builder_.integer(limit));
    };
    require(builder_.compute(And, DataType::Bool, isBelow(size), builder_.negation(isBelow(-size))), index,
            [indices = step.indices, position, size](std::int64_t wrong) {
              indices.refuse(wrong, position, size);
            });
    return builder_.compute(Add, type, index,
                            builder_.select(type, isBelow(0), builder_.integer(size), builder_.integer(0)));
  }

  ScalarId isIndex(ScalarId index, std::int64_t row) const {
    return builder_.compute(Equal, DataType::Int64, index, builder_.integer(row));
  }

  /// The element so many rows after the first.
  ScalarId gathered(const GatherStep& step, std::int64_t first, ScalarId index) const {
    const auto [outer, length, inner] = step.x;
    if (const auto known = builder_.bitsOf(index))
      return read(
          0, first + (*known < static_cast<std::uint64_t>(length) ? static_cast<std::int64_t>(*known) : 0) *
                         inner);
    if (!isMade(0)) {
      const ScalarId rowBytes = builder_.integer(inner * static_cast<std::int64_t>(sizeOf(step.type)));
      return builder_.load(step.type, placeOf(0, first),
                           builder_.compute(Multiply, DataType::Int64, index, rowBytes));
    }
    ScalarId chosen = read(0, first);
    for (std::int64_t row = 1; row < length; ++row)
      chosen = builder_.select(step.type, isIndex(index, row), read(0, first + row * inner), chosen);
    return chosen;
  }

  void add(const GatherStep& step) const {
    const auto [outer, length, inner] = step.x;
    for (std::int64_t position = 0; position < step.count; ++position) {
      const ScalarId index = checkedIndex(step, position);
      for (std::int64_t i = 0; i < outer * inner; ++i) {
        result(0, (i / inner * step.count + position) * inner + i % inner) =
            gathered(step, i / inner * length * inner + i % inner, index);
      }
    }
  }

  ScalarId combined(const ScatterStep& step, ScalarId old, ScalarId update) const {
    const DataType type = step.places.type;
    if (step.combine == ScatterStep::Combine::Replace) return update;
    if (step.combine == ScatterStep::Combine::Add) return builder_.compute(Add, type, old, update);
    const ScalarId wins = step.combine == ScatterStep::Combine::Max
                              ? builder_.compute(Less, type, update, old)
                              : builder_.compute(Less, type, old, update);
    const ScalarId stays =
        builder_.compute(Or, DataType::Bool, wins, builder_.compute(NotEqual, type, old, old));
    return builder_.select(type, stays, old, update);
  }

  void add(const ScatterStep& step) const {
    const auto [outer, length, inner] = step.places.x;
    Scalars elements = whole(0);
    for (std::int64_t position = 0; position < step.places.count; ++position) {
      const ScalarId index = checkedIndex(step.places, position);
      for (std::int64_t i = 0; i < std::ssize(elements); ++i) {
        const ScalarId isHit = isIndex(index, i / inner % length);
        if (builder_.bitsOf(isHit) == 0) continue;
        const ScalarId update =
            read(2, (i / (length * inner) * step.places.count + position) * inner + i % inner);
        elements[i] =
            builder_.select(step.places.type, isHit, combined(step, elements[i], update), elements[i]);
      }
    }
    write(0, elements);
  }

  /// No other step is ever small.
  template <class Other>
  void add(const Other& /*step*/) const {}

  Unroller& unroller_;
  const Program& program_;
  ScalarBuilder& builder_;
  const Instruction& instruction_;
};

Unroller::Unroller(const Program& program, Recipes& recipes)
    : program_(program),
      recipes_(recipes),
      starts_(program.values.size(), none),
      inputPlaces_(program.values.size(), none) {}

void Unroller::add(const Instruction& instruction) {
  for (const ValueId id : instruction.outputs) {
    const auto& [type, shape] = program_.values[id].type;
    starts_[id] = elements_.size();
    made_.push_back(id);
    elements_.resize(elements_.size() + shape.elementCount(), builder_.constant(type, 0));
  }
  Work(*this, instruction).unroll();
}

void Unroller::edit(const Instruction& scatter) {
  Work(*this, scatter).edit(*arrayWorkOf<ScatterStep>(scatter.kernel));
}

void Unroller::store(ValueId value, std::size_t output) {
  const auto& [type, shape] = program_.values[value].type;
  const auto size = static_cast<std::int64_t>(sizeOf(type));
  for (std::int64_t i = 0; i < shape.elementCount(); ++i)
    builder_.store(type, {Place::Base::Output, output, i * size}, elements_[starts_[value] + i]);
}

Unroller::Finished Unroller::finish() {
  for (const ValueId id : std::exchange(made_, {})) starts_[id] = none;
  for (const ValueId id : step_.inputs) inputPlaces_[id] = none;
  elements_.clear();
  step_.code = builder_.take();
  return std::exchange(step_, {});
}

}  // namespace dodiff::detail
