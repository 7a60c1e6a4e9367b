// Machine code for one plan. All that knows a processor's instructions is behind this interface.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "linalg/formulas/formula.hpp"
#include "native/scalar_code.hpp"

namespace dodiff::detail {

/// What a native function that fails has to say, beside the failure's number.
struct Mishap {
  std::int64_t reported = 0;
  std::exception_ptr thrown;  // by a call of the host
};

/// Returns 0, or the number of a failure.
using NativeEntry = std::uint32_t (*)(const void* const* inputs, void* const* outputs, void* scratch,
                                      Mishap*);

/// Returns whether all went well. It must not throw, since native code cannot be unwound.
using HostEntry = bool (*)(const void* context, void* const* table, void* scratch, Mishap*);

struct NativeFunction {
  const FunctionAddress* entry;  // set by Assembler::finish
  std::size_t scratchBytes;
};

class Assembler {
 public:
  using Label = std::size_t;

  /// How a loop goes on after a trip. A cell is the offset of 8 bytes in scratch memory.
  struct Repetition {
    std::optional<std::size_t> tripsLeft = {};  // a cell that starts above 0; without it, the code must Leave
    std::vector<std::pair<std::size_t, std::int64_t>> advances = {};  // pointers' numbers, and their steps
  };

  /// Null on a processor for which there is none, or where the system refuses executable memory.
  static std::unique_ptr<Assembler> make();

  Assembler() = default;
  Assembler(const Assembler&) = delete;
  Assembler& operator=(const Assembler&) = delete;
  virtual ~Assembler() = default;

  /// Makes all the functions ready to run, for as long as the result lives.
  virtual std::shared_ptr<const void> finish() = 0;

  /// A WrittenLoop that runs the code at each position of its arrays, in lanes of 4 or 8 bytes. It will be
  /// given only these counts. An output may be one of the inputs.
  virtual NativeFunction vectorLoop(const std::string& name, const ScalarCode& code, std::size_t laneBytes,
                                    std::span<const std::int64_t> counts) = 0;

  /// The calls from `begin` to `end` write a NativeEntry, whose own scratch memory follows the bytes given.
  virtual void begin(const std::string& name, std::size_t scratchBytes) = 0;
  virtual NativeFunction end() = 0;

  /// Returns the offset of so much more scratch memory.
  virtual std::size_t reserve(std::size_t bytes) = 0;

  virtual Label label() = 0;
  virtual void place(Label label) = 0;
  virtual void jump(Label label) = 0;

  /// `out` is where a Leave goes.
  virtual void run(const ScalarCode& code, std::optional<Label> out) = 0;

  /// A loop of straight code, which keeps what it carries in registers. It ends at `out`. A Restart goes on
  /// after it, with the pointers and the count as they were at the start of that trip.
  virtual void repeat(const ScalarCode& code, const Repetition& repetition, Label out) = 0;

  /// The end of any other loop.
  virtual void repeatFrom(Label start, const Repetition& repetition) = 0;

  /// It starts at the place, plus `rowBytes` times the number in the cell `rows`.
  virtual Place newPointer(const Place& place, std::size_t rows, std::int64_t rowBytes) = 0;

  /// The function gets a table of the places' addresses.
  virtual void call(HostEntry function, const void* context, std::span<const Place> places,
                    const Place& scratch, std::uint32_t failure) = 0;
};

}  // namespace dodiff::detail
