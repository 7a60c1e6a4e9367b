// Taking the totals out of a graph, so that it can be planned.
//
// Each total becomes a node that posts a part's value to the Collector. What reads the total then reads a
// placeholder, in a later round. A weighted mean takes two rounds over the parts:
//
//   round 0      post sum(w)
//   round 1      post sum(w e), and each gradient of sum(w e) / Sum(w)
//   afterwards   loss = Sum(w e) / Sum(w)
//
// A total is put in the last round that will do, so that as little as possible is computed twice. A rank that
// has only one part needs no rounds: its plan waits for a total, and goes on.
#pragma once

#include <memory>

#include "autodiff/region.hpp"
#include "parts/collector.hpp"

namespace dodiff::detail::parts {

/// The nodes of a sweep. They are planned in their order, with each post as early as it can be.
struct NodeRange {
  std::size_t begin, end;
};

struct Rounds {
  Rounds(const SDVariables& wanted, const NodeRange& sweep, Ranks* ranks, bool hasOnePart);

  std::shared_ptr<Collector> collector;
  std::vector<SDVariables> placeHolders;  // for each total
  SDVariables ends;                       // for each round, the output that makes a plan run it
  SDVariable endOfAll;                    // the same for all in one plan; empty if there may be several parts
  SDVariables results;                    // what was wanted, from the placeholders
};

}  // namespace dodiff::detail::parts
