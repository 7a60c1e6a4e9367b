// The nodes at which a value crosses between one part of a batch and the whole batch.
#pragma once

#include <optional>
#include <string>

#include "autodiff/graph.hpp"

namespace dodiff::detail::parts {

/// Each of the first two pairs is the other's gradient.
enum class Crossing {
  Sum,    // of all the parts' values
  Share,  // the whole's value, as each part has it
  Join,   // the parts' rows, one after another
  Own,    // this part's rows of the whole's
  Once,   // a var, as the whole reads it. The first part takes its gradient along with its own.
  Rows,   // a table's gradient as indices and rows, from those of all the parts
  Max,    // of the parts' own, each of which has one row
  Min,
};

/// Whether it needs all the parts. Such a crossing is a total.
inline bool isTotal(Crossing kind) {
  return kind != Crossing::Share && kind != Crossing::Own && kind != Crossing::Once;
}

/// The placeholders that tell a plan of its part.
struct PartLeaves {
  explicit PartLeaves(Graph& graph);

  SDVariable first;             // the place of its first example in the batch
  SDVariable examples;          // how many the batch has
  SDVariable own, all;          // likes of one axis, as long as the part and as the batch
  SDVariable stepKey, partKey;  // of the random draws that all parts share, and of its own
};

/// A placeholder of fit's own. An earlier call may have left it in the graph.
SDVariable fitPlaceHolder(Graph& graph, const std::string& role, const TensorType& type);

SDVariable summed(const SDVariable& x);
SDVariable shared(const SDVariable& x);
SDVariable once(const SDVariable& var, const PartLeaves& leaves);

/// `own` is a part's Max or Min, and `ties` how many of its elements attain that. A gradient goes in equal
/// shares to all the batch's that do.
SDVariable extreme(Crossing kind, const SDVariable& own, const SDVariable& ties);

/// Along this axis. `what` tells an error whose examples they are.
SDVariable joined(const SDVariable& x, int axis, const PartLeaves& leaves, const std::string& what);
SDVariable ownRows(const SDVariable& x, int axis, const PartLeaves& leaves);

/// What stands for that join where only its type and shape are read. No element crosses.
SDVariable likeJoined(const SDVariable& x, int axis, const PartLeaves& leaves, const std::string& what);

/// What stands for a whole that cannot be had. If it turns out to be needed, that is this error.
SDVariable refused(const SDVariable& x, const std::string& error);

/// The sum over the parts of a var's gradient, which stays in rows if it is. That of a small table does so
/// only for a lazy updater.
SDVariable summedGradient(const SDVariable& gradient, const SDVariable& var, bool isLazy);

std::optional<Crossing> crossingOf(const Node& node);

}  // namespace dodiff::detail::parts
