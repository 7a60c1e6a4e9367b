#include "linalg/tiles/tile_spec.hpp"

#include <algorithm>
#include <utility>

namespace dodiff::detail {

bool TileSpec::canFail() const {
  return std::ranges::any_of(terms, [](const Term& term) {
    const auto* map = std::get_if<Map>(&term.rule);
    return map != nullptr && map->code.canFail;
  });
}

std::optional<std::size_t> TileSpec::termStoredIn(std::size_t output) const {
  const auto write = std::ranges::find(writes, output, &Write::output);
  if (write == writes.end() || !std::holds_alternative<Store>(write->rule)) return std::nullopt;
  return write->term;
}

void TileSpec::prune() {
  std::vector<bool> needed(terms.size());
  for (const Write& write : writes) needed[write.term] = true;
  for (std::size_t term = terms.size(); term-- > 0;) {
    if (!needed[term]) continue;
    for (const std::size_t operand : terms[term].operands) needed[operand] = true;
  }
  if (std::ranges::count(needed, false) == 0) return;

  std::vector<Term> all = std::exchange(terms, {});
  std::vector<std::size_t> places(all.size());
  for (std::size_t term = 0; term < all.size(); ++term) {
    if (!needed[term]) continue;
    for (std::size_t& operand : all[term].operands) operand = places[operand];
    places[term] = add(std::move(all[term]));
  }
  for (Write& write : writes) write.term = places[write.term];
}

}  // namespace dodiff::detail
