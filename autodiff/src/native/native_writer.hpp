#pragma once

#include <map>

#include "linalg/tiles/loop_writer.hpp"
#include "native/assembler.hpp"
#include "native/recipes.hpp"
#include "program/program.hpp"

namespace dodiff::detail {

/// What the routines of one plan share while their native code is written.
struct NativeWriter {
  /// What a vector loop is made from: its code, the size of its lanes, and its counts.
  using LoopKey = std::tuple<ScalarCode, std::size_t, std::array<std::int64_t, 2>>;

  std::unique_ptr<Assembler> assembler;
  Recipes recipes = {};

  // Equal ones share their code, which then stays in the cache.
  std::map<LoopKey, NativeFunction> loops = {};
  std::map<ScalarCode, NativeFunction> steps = {};
};

/// Such as "multiply+tanh at model.cpp:12".
std::string nameOf(const Instruction& instruction);

/// Writes the vector loops for one instruction's tile program.
class VectorLoops final : public LoopWriter {
 public:
  VectorLoops(NativeWriter& native, const Program& program, const Instruction& instruction)
      : native_(native), program_(program), instruction_(instruction) {}

  std::size_t laneBytes(const ElementCode& code) override;
  bool knows(const TileSpec::Term& term) override { return constantFor(term) != nullptr; }
  Loop write(const TileSpec& spec, const Chain& chain) override;

 private:
  const void* constantFor(const TileSpec::Term& term) const;

  NativeWriter& native_;
  const Program& program_;
  const Instruction& instruction_;
};

}  // namespace dodiff::detail
