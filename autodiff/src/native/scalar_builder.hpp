#pragma once

#include <cstring>
#include <map>
#include <optional>
#include <unordered_map>

#include "autodiff/index_table.hpp"
#include "native/scalar_code.hpp"

namespace dodiff::detail {

/// Writes scalar code. It gives an earlier value for one that is the same, and works out what constants
/// decide, but only where that changes no bit of a number. So `x * 1` is x, and `x * 0` stays.
class ScalarBuilder {
 public:
  using Operation = ScalarInstruction::Operation;

  ScalarId constant(DataType type, std::uint64_t bits);
  ScalarId constantAt(DataType type, const void* address);
  ScalarId truth(bool value) { return constant(DataType::Bool, value ? UINT64_MAX : 0); }

  /// A number that the type holds exactly.
  ScalarId number(DataType type, double value);
  ScalarId integer(std::int64_t value) { return constant(DataType::Int64, value); }

  std::optional<std::uint64_t> bitsOf(ScalarId id) const {
    return code_[id].operation == Operation::Constant ? std::optional(code_[id].bits) : std::nullopt;
  }

  /// For any operation from Add to Max. A comparison may also be of integers or of truths.
  ScalarId compute(Operation operation, DataType type, ScalarId a, ScalarId b = noScalar,
                   ScalarId c = noScalar);
  ScalarId select(DataType type, ScalarId condition, ScalarId ifTrue, ScalarId ifFalse);
  ScalarId negation(ScalarId condition) {
    return compute(Operation::Xor, DataType::Bool, condition, truth(true));
  }

  /// As number::converted does.
  ScalarId convert(ScalarId value, DataType from, DataType to);

  ScalarId call(DataType type, std::uint64_t address, const ScalarInstruction::Operands& operands);

  /// A load gives what was last stored at exactly that place, if anything was.
  ScalarId load(DataType type, const Place& place, ScalarId furtherBytes = noScalar);

  /// After one with further bytes, the code may read that array only in the same way.
  void store(DataType type, const Place& place, ScalarId value, ScalarId furtherBytes = noScalar);

  void require(ScalarId condition, std::uint64_t failure, ScalarId reported);
  void leaveUnless(ScalarId condition, Exit exit = Exit::Out);

  /// An instruction as it is, or an earlier one that is the same. It must not touch memory.
  ScalarId merged(const ScalarInstruction& instruction);

  /// Returns the code so far, and starts anew.
  ScalarCode take();

 private:
  struct PlaceHash {
    std::size_t operator()(const Place& place) const;
  };

  struct LastCall {
    ScalarId argument, result, isMade;
  };

  ScalarId append(const ScalarInstruction& instruction);

  ScalarId compare(Operation operation, DataType type, ScalarId a, ScalarId b);
  ScalarId decidedByConstant(Operation operation, DataType type, ScalarId a, ScalarId b);
  ScalarId withPlainZero(DataType type, ScalarId x, ScalarId value);
  bool isNeverMinusZero(DataType type, ScalarId id) const;

  ScalarCode code_;
  IndexTable known_;
  std::vector<bool> isSumWithZero_;
  std::unordered_map<Place, ScalarId, PlaceHash> memory_;
  std::map<std::pair<std::uint64_t, ScalarId>, LastCall>
      lastCalls_;  // by function and constant first argument
};

}  // namespace dodiff::detail
