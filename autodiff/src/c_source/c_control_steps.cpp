// Branches and loops, which call the functions of their bodies. A body's results never lie over its
// parameters, unless they are edits.

#include "c_source/c_steps.hpp"
#include "linalg/errors/fail.hpp"
#include "primitives/nudge.hpp"

namespace dodiff::detail {
namespace {

using CPointers = std::vector<std::string>;

/// The step's first inputs, as a body's parameters.
CPointers inputsFor(const CRoutine& body) {
  CPointers inputs;
  while (inputs.size() < body.parameterCount) inputs.push_back(fmt::format("in{}", inputs.size()));
  return inputs;
}

/// Adds an array to the scratch memory, and returns its name.
std::string reserveIn(CCode& code, std::string_view role, std::size_t index, DataType type,
                      std::int64_t count) {
  return code.scratch.emplace_back(CCode::Scratch{fmt::format("{}{}", role, index), cTypeOf(type), count})
      .name;
}

/// Copies an input to where a body is to find it. One that is edited may be there already.
std::string placeInput(const std::string& to, std::size_t input, const CStep& step, CPointers& parameters) {
  const std::string from = std::exchange(parameters[input], to);
  const std::string copy = copyStatement(to, from, step.inputs[input].shape.elementCount());
  return isEdited(step.edits, input) ? fmt::format("if ({} != {}) {}", to, from, copy) : copy;
}

std::string rowText(std::string_view array, std::size_t index, std::int64_t count) {
  return fmt::format("{}{} + row * {}", array, index, count);
}

/// Gives the body a sequence's row. A last one that is cut short is filled up with zeros.
std::string readSequence(const ScanStep::Rows& rows, const CStep& step, CCode& code, CPointers& parameters) {
  const DataType type = step.inputs[rows.index].dataType;
  const auto count = static_cast<std::int64_t>(rows.bytes / sizeOf(type));
  parameters[rows.index] = rowText("in", rows.index, count);
  if (rows.padding == 0) return "";
  parameters[rows.index] = reserveIn(code, "padded", rows.index, type, count);
  return fmt::format(
      "for (ptrdiff_t i = 0; i < {1}; ++i) padded{0}[i] = row < length - 1 || i < {2} ? in{0}[row * {1} + i] "
      ": 0;\n",
      rows.index, count, (rows.bytes - rows.padding) / sizeOf(type));
}

/// Sets `isMet` if a nudge would move an element.
std::string searchGap(const TrialStep& trial, std::size_t gap) {
  const Shape& shape = trial.inputs[gap].shape;
  const auto [first, end] = nudgedRange(*trial.nudges[gap], shape);
  if (first >= end) return "";
  std::string limit = std::to_string(end);
  if (const std::optional<std::size_t>& trips = trial.trips[gap]; trips && shape.rank() != 0) {
    limit = fmt::format("(*in{0} >= {1} ? {2} : *in{0} > 0 ? *in{0} * {3} : 0)", *trips, shape[0], end,
                        shape.elementCount() / shape[0]);
  }
  return fmt::format("for (ptrdiff_t i = {}; i < {}; ++i) isMet = isMet || in{}[i] == 0;\n", first, limit,
                     gap);
}

}  // namespace

CCode cCodeOf(const BranchStep& branch, const CStep& step) {
  CPointers results;
  for (const std::size_t output : branch.outputs) results.push_back(fmt::format("out{}", output));
  CPointers parameters = inputsFor(step.bodies[0]);
  std::string start;
  for (const auto& [output, input] : step.edits)
    start += placeInput(fmt::format("out{}", output), input, step, parameters);
  const auto run = [&](const CRoutine& body) { return body.statement(parameters, results); };
  if (step.bodies.size() == 1) return {DataType::Bool, start + run(step.bodies[0])};
  return {DataType::Bool,
          start + fmt::format("if (*in{}) {{\n{}}} else {{\n{}}}", step.bodies[0].parameterCount,
                              run(step.bodies[0]), run(step.bodies[1]))};
}

/// The state lives in the outputs.
CCode cCodeOf(const WhileStep& loop, const CStep& step) {
  CCode code{DataType::Bool, {}};
  CPointers parameters = inputsFor(step.bodies[1]);
  CPointers next;
  std::string advance;
  const std::size_t states = loop.stateBytes.size();
  for (std::size_t i = 0; i < states; ++i) {
    const std::int64_t count = step.inputs[i].shape.elementCount();
    code.text += placeInput(fmt::format("out{}", i), i, step, parameters);
    const bool stays = isEdited(step.edits, i);
    next.push_back(stays ? parameters[i] : reserveIn(code, "next", i, step.inputs[i].dataType, count));
    if (!stays) advance += copyStatement(parameters[i], next[i], count);
  }
  const std::string limit = loop.mostTrips ? fmt::format("if (*out{} == {}) return $TOO_MANY_ITERATIONS;\n",
                                                         states, *loop.mostTrips)
                                           : "";
  code.text +=
      fmt::format("for (*out{0} = 0;; ++*out{0}) {{\nbool goesOn;\n{1}if (!goesOn) break;\n{2}{3}{4}}}",
                  states, step.bodies[0].statement(parameters, {"&goesOn"}), limit,
                  step.bodies[1].statement(parameters, next), advance);
  return code;
}

/// The rows after the last trip are always cleared, so that nothing reads memory which was never written.
CCode cCodeOf(const ScanStep& scan, const CStep& step) {
  const CRoutine& body = step.bodies[0];
  CCode code{DataType::Bool, {}, {{"length", scan.length}}};
  CPointers parameters = inputsFor(body);
  CPointers results;
  std::string before;  // these two are around the body, in each trip
  std::string after;
  std::string end;
  const auto outputRow = [&](const ScanStep::Rows& rows) {
    const auto count = static_cast<std::int64_t>(rows.bytes / sizeOf(step.outputs[rows.index].dataType));
    if (scan.hasTrips)
      end += fmt::format("for (ptrdiff_t i = trips * {1}; i < length * {1}; ++i) out{0}[i] = 0;\n",
                         rows.index, count);
    return rowText("out", rows.index, count);
  };
  for (const ScanStep::Carry& carry : scan.carries) {
    const DataType type = step.inputs[carry.index].dataType;
    const std::int64_t count = step.inputs[carry.index].shape.elementCount();
    const std::string state = carry.isOutput ? fmt::format("out{}", carry.index)
                                             : reserveIn(code, "carry", carry.index, type, count);
    code.text += placeInput(state, carry.index, step, parameters);
    const bool stays = isEdited(step.edits, carry.index);
    results.push_back(stays ? state : reserveIn(code, "next", carry.index, type, count));
    if (carry.history) before += copyStatement(outputRow(*carry.history), state, count);
    if (!stays) after += copyStatement(state, results.back(), count);
  }
  for (const ScanStep::Rows& rows : scan.sequences) before += readSequence(rows, step, code, parameters);
  for (const ScanStep::Rows& rows : scan.stacks) results.push_back(outputRow(rows));

  code.text +=
      scan.hasTrips
          ? fmt::format(
                "const ptrdiff_t trips = *in{0} < 0 ? 0 : *in{0} < length ? (ptrdiff_t)*in{0} : length;\n",
                body.parameterCount)
          : "const ptrdiff_t trips = length;\n";
  code.text += scan.reverse ? "for (ptrdiff_t row = trips - 1; row >= 0; --row) {\n"
                            : "for (ptrdiff_t row = 0; row < trips; ++row) {\n";
  code.text += before + body.statement(parameters, results) + after + "}\n" + end;
  return code;
}

/// A trial that fails shows nothing.
CCode cCodeOf(const TrialStep& trial, const CStep& step) {
  const CRoutine& body = step.bodies[0];
  CCode code{DataType::Bool, "bool isMet = false;\n"};
  for (std::size_t gap = 0; gap < trial.nudges.size(); ++gap) code.text += searchGap(trial, gap);
  CPointers results;
  for (const auto& [type, shape] : body.results)
    results.push_back(reserveIn(code, "tried", results.size(), type, shape.elementCount()));
  code.text +=
      fmt::format(fmt::runtime(body.function.canFail ? "isMet = isMet && {} == 0;\n" : "if (isMet) {};\n"),
                  body.function.call(body.arguments(inputsFor(body), results)));
  for (std::size_t i = 0; i < step.outputs.size(); ++i) {
    code.inPlace.push_back(ArgSet::only(body.parameterCount + i));
    code.text += fmt::format(
        "for (ptrdiff_t i = 0; i < {2}; ++i) out{0}[i] = isMet && isfinite(in{1}[i]) && "
        "!isfinite(tried{0}[i]) ? NAN : in{1}[i];\n",
        i, body.parameterCount + i, step.outputs[i].shape.elementCount());
  }
  return code;
}

}  // namespace dodiff::detail
