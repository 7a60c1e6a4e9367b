#include "autodiff/attributes.hpp"
#include "onnx/ops/families.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

SDVariables between(const SDVariables& all, std::size_t begin, std::size_t end = SIZE_MAX) {
  if (begin > all.size() || (end != SIZE_MAX && end > all.size())) fail("its body has too few outputs");
  return {all.begin() + static_cast<std::ptrdiff_t>(begin),
          all.begin() + static_cast<std::ptrdiff_t>(std::min(end, all.size()))};
}

SDVariables followedBy(SDVariables first, const SDVariables& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// A branch that is decided now may give any shapes.
SDVariables branch(N n) {
  const auto taking = [&](bool which) { return n.call(which ? "then_branch" : "else_branch", {}); };
  if (const auto condition = n.knownNumber(n[0])) return taking(*condition != 0);
  return cond(reshape(n[0], {}), [&] { return taking(true); }, [&] { return taking(false); });
}

SDVariables scanned(N n) {
  if (n.version() < 9) fail("its form before opset 9, with a batch axis, is not supported");
  const SDVariables inputs = n.inputsFrom(0);
  const std::int64_t count = n.integer("num_scan_inputs");
  if (count < 1 || count > n.inputCount())
    fail("num_scan_inputs is {}, but it has {} inputs", count, n.inputCount());
  const std::size_t carries = inputs.size() - count;
  const auto entry = [&](const std::string& name, std::size_t index) {
    const Integers list = n.integers(name);
    if (!list.empty() && index >= list.size()) fail("attribute \"{}\" is too short", name);
    return list.empty() ? 0 : toInt(list[index]);
  };
  const auto directed = [](In x, int backward) { return backward != 0 ? reverse(x, 0) : x; };

  SDVariables sequences = between(inputs, carries);
  for (std::size_t i = 0; i < sequences.size(); ++i)
    sequences[i] =
        directed(moveAxis(sequences[i], entry("scan_input_axes", i), 0), entry("scan_input_directions", i));
  Scanned all = scan(between(inputs, 0, carries), sequences,
                     [&](const SDVariables& carry, const SDVariables& elements) {
                       const SDVariables results = n.call("body", followedBy(carry, elements));
                       return Scanned{between(results, 0, carries), between(results, carries)};
                     });
  for (std::size_t i = 0; i < all.outputs.size(); ++i)
    all.outputs[i] = moveAxis(directed(all.outputs[i], entry("scan_output_directions", i)), 0,
                              entry("scan_output_axes", i));
  return followedBy(all.carry, all.outputs);
}

/// A loop whose condition never fails, as a scan. None if it may fail.
std::optional<SDVariables> countedLoop(N n, const Size& trips) {
  struct MayStop : std::exception {};
  const SDVariable yes = n.sameDiff().constant(NDArray::scalar(true));
  if (n.hasInput(1) && n.knownNumber(n[1]) != 1) return {};
  const auto step = [&](const SDVariables& carry, const SDVariables& elements) {
    const SDVariables results = n.call("body", followedBy({elements[0], yes}, carry));
    Scanned next{between(results, 1, carry.size() + 1), between(results, carry.size() + 1)};
    if (n.hasInput(1) && n.knownNumber(results[0]) != 1) throw MayStop();
    return next;
  };
  try {
    const Scanned all = scan(n.inputsFrom(2), {countTo(n.sameDiff(), most(trips, 0))}, step);
    return followedBy(all.carry, all.outputs);
  } catch (const MayStop&) {
    return {};
  }
}

SDVariables loop(N n) {
  // A gradient stores each trip. Exporters write a huge count for a loop that has none.
  constexpr double mostTrips = 1 << 24;
  if (!n.hasInput(0) && !n.hasInput(1)) fail("it has neither a trip count nor a condition, so it never ends");
  const std::optional<Size> trips = n.hasInput(0) ? n.knownSize(0) : std::nullopt;
  const bool isBounded = trips && trips->number().value_or(0) <= mostTrips;
  if (const auto results = isBounded ? countedLoop(n, *trips) : std::nullopt) return *results;

  const SDVariables carried = n.inputsFrom(2);
  if (n.body("body").outputs.size() > carried.size() + 1)
    fail("the shape of its scan outputs depends on the values of an array, which decide when it stops");
  SameDiff& sd = n.sameDiff();
  const SDVariable yes = sd.constant(NDArray::scalar(true));
  const auto goesOn = [&](const SDVariables& state) {
    return n.hasInput(0) ? logicalAnd(state[1], state[0] < reshape(n[0], {})) : state[1];
  };
  const auto step = [&](const SDVariables& state) {
    const SDVariables results = n.call("body", state);
    const SDVariables next = between(results, 1);
    return followedBy({state[0] + 1, n.hasInput(1) ? reshape(results[0], {}) : yes}, next);
  };
  const SDVariables start = followedBy({valueOf(sd, 0), n.hasInput(1) ? reshape(n[1], {}) : yes}, carried);
  return between(whileLoop(start, goesOn, step, {isBounded ? most(*trips, 0).integer() : std::nullopt}), 2);
}

}  // namespace

Table onnxControlFlow() {
  return {
      {"If", branch, "then_branch else_branch", "cond"},
      {"Scan", scanned,
       "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions "
       "directions",
       "scan"},
      {"Loop", loop, "body", "while_loop"},
  };
}

}  // namespace dodiff::detail::interchange
