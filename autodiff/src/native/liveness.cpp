#include "native/liveness.hpp"

#include <algorithm>
#include <unordered_map>

namespace dodiff::detail {
namespace {

using enum ScalarInstruction::Operation;

bool isInScratch(const ScalarInstruction& instruction, ScalarInstruction::Operation operation) {
  return instruction.operation == operation && instruction.base == Place::Base::Scratch;
}

std::vector<Liveness::Carry> carriesOf(const ScalarCode& code, std::size_t most) {
  std::vector<Liveness::Carry> carries;
  if (most == 0) return carries;
  std::unordered_map<std::uint64_t, const ScalarInstruction*> lastStores;  // by offset
  for (const ScalarInstruction& instruction : code) {
    if (isInScratch(instruction, Store)) lastStores[instruction.bits] = &instruction;
  }
  for (ScalarId id = 0; id < code.size() && carries.size() < most; ++id) {
    if (!isInScratch(code[id], Load) || code[id].operands[0] != noScalar) continue;
    const auto store = lastStores.find(code[id].bits);
    if (store != lastStores.end()) carries.push_back({id, store->second->operands[0]});
  }
  return carries;
}

/// The nearest stores that are yet to come, for one who walks the code backward.
class LaterStores {
 public:
  explicit LaterStores(bool inPlace) : inPlace_(inPlace) {}

  void add(const ScalarInstruction& store, ScalarId id) {
    nearest_ = id;
    if (isInScratch(store, Store)) byWord_[store.bits / 8] = id;
  }

  ScalarId overwriterOf(const ScalarInstruction& load) const {
    if (inPlace_) return nearest_;
    const auto found = isInScratch(load, Load) ? byWord_.find(load.bits / 8) : byWord_.end();
    return found == byWord_.end() ? noScalar : found->second;
  }

 private:
  bool inPlace_;
  ScalarId nearest_ = noScalar;
  std::unordered_map<std::uint64_t, ScalarId> byWord_;
};

}  // namespace

Liveness::Liveness(const ScalarCode& code, std::size_t mostCarries, bool inPlace)
    : carries(carriesOf(code, mostCarries)), uses(code.size()) {
  for (const Carry& carry : carries) uses[carry.next].first = uses[carry.next].last = code.size();

  LaterStores stores(inPlace);
  for (auto id = static_cast<ScalarId>(code.size()); id-- > 0;) {
    const ScalarInstruction& instruction = code[id];
    Uses& own = uses[id];
    if (own.first == noScalar && !instruction.hasEffect()) continue;
    if (instruction.operation == Store) stores.add(instruction, id);
    own.canBeRedone = instruction.operation == Constant ||
                      (instruction.operation == Load && instruction.operands[0] == noScalar &&
                       stores.overwriterOf(instruction) >= own.last);
    std::ranges::transform(instruction.operands, own.next.begin(), [&](ScalarId operand) {
      return operand == noScalar ? noScalar : uses[operand].first;
    });
    for (const ScalarId operand : instruction.operands) {
      if (operand == noScalar) continue;
      uses[operand].first = id;
      uses[operand].last = std::max(uses[operand].last, id);
    }
  }
}

}  // namespace dodiff::detail
