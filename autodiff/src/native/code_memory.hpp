// Memory that holds machine code. It is never writable and executable at once.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>

#include "linalg/formulas/formula.hpp"

namespace dodiff::detail {

class CodeMemory {
 public:
  /// Whether the system lets this process make memory executable. A sandbox can take that right at any time.
  static bool isAllowed();

  CodeMemory() = default;
  CodeMemory(const CodeMemory&) = delete;
  CodeMemory& operator=(const CodeMemory&) = delete;
  ~CodeMemory();

  /// Returns where `load` will put the function's address.
  const FunctionAddress* addFunction(const std::string& name, std::size_t begin, std::size_t end);

  void load(std::span<const std::uint8_t> code);

 private:
  struct Function {
    std::string name;
    std::size_t begin, end;
    FunctionAddress address = nullptr;
  };

  void nameForPerf() const;

  std::deque<Function> functions_;
  std::span<std::uint8_t> pages_;
};

}  // namespace dodiff::detail
