// From a PlanSpec to the two files: the passes, the header, and the function that it declares.

#include "autodiff/c_source.hpp"

#include <algorithm>
#include <set>

#include "autodiff/checks.hpp"
#include "c_source/c_routine.hpp"
#include "c_source/c_text.hpp"
#include "c_source/status.hpp"
#include "linalg/errors/fail.hpp"
#include "memory/edits.hpp"
#include "passes/lower.hpp"
#include "passes/passes.hpp"

namespace dodiff::detail {
namespace {

/// What the passes ask. Its products are plain loops, which gain nothing by packing or by strips.
class PlainLoops final : public BackEnd {
 public:
  std::int64_t packedSize(const ProductSpec& /*product*/) const override { return 0; }

  std::optional<std::int64_t> epilogueCost(const EpilogueStep& /*step*/) const override {
    return std::nullopt;
  }
  bool keepsArrays() const override { return false; }

  bool fusesScalars() const override { return true; }

  std::unique_ptr<Executable> load(Program /*program*/) const override {
    fail("C source runs only once it is compiled");
  }
};

constexpr const char* headerText = R"(/* Written by dodiff's exportC. */
#ifndef DODIFF_EXPORT_{capitals}_H
#define DODIFF_EXPORT_{capitals}_H

#ifndef __cplusplus
#include <stdbool.h>
#endif
#include <stdint.h>

/* The memory that a call works in. Declare one of these, or allocate so many bytes, aligned to 8. It need not be
   cleared, and nothing is kept in it. Calls that run at the same time need one each. */
#define {capitals}_WORKSPACE_BYTES {bytes}
typedef struct {{
{members}}} {name}_workspace;

/* What a call returns. After a failure, the outputs hold nothing of use. */
enum {{
  {capitals}_OK = 0{statuses}
}};

#ifdef __cplusplus
extern "C" {{
#endif

/* Arrays are contiguous and row-major. An output must not overlap any other argument. */
int {name}(
{parameters}    void* workspace);

#ifdef __cplusplus
}}
#endif

#endif
)";

constexpr const char* sourceStart = R"(/* Written by dodiff's exportC. It is C99, and needs only libm. */
#include "{name}.h"

#include <float.h>
#include <math.h>
#include <stddef.h>
#include <string.h>

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "this code counts on IEEE 754 arithmetic: compile it without -ffast-math"
#endif

typedef char {name}_workspace_fits[sizeof({name}_workspace) <= {capitals}_WORKSPACE_BYTES ? 1 : -1];
)";

/// A feed or an output.
struct CArgument {
  bool isFeed;
  std::string name;
  TensorType type;

  std::string pointer() const { return fmt::format("{}{}*", isFeed ? "const " : "", cTypeOf(type.dataType)); }
};

/// The prefix keeps a parameter's name from being a keyword or a macro.
std::string parameterName(const CArgument& argument, std::set<std::string>& taken) {
  constexpr std::size_t mostLetters = 40;
  std::string name = argument.isFeed ? "in_" : "out_";
  for (const char letter : argument.name.substr(0, mostLetters)) {
    const char kept = isInCIdentifier(letter) ? letter : '_';
    if (kept != '_' || name.back() != '_') name += kept;
  }
  std::string unique = name;
  for (std::size_t number = taken.size(); !taken.insert(unique).second; ++number)
    unique = name + std::to_string(number);
  return unique;
}

std::string headerOf(const std::string& name, const std::vector<CArgument>& arguments,
                     const CElements& workspace) {
  const std::string capitals = inCapitals(name);
  std::string statuses;
  for (std::size_t i = 0; i < cStatuses.size(); ++i)
    statuses +=
        fmt::format(",\n  /* {} */\n  {}_{} = {}", cStatuses[i].meaning, capitals, cStatuses[i].name, i + 1);
  std::string parameters;
  std::set<std::string> taken = {capitals + "_WORKSPACE_BYTES"};
  for (const CArgument& argument : arguments) {
    parameters += fmt::format("    {} {}, /* {} {} */\n", argument.pointer(), parameterName(argument, taken),
                              quotedInComment(argument.name), argument.type.shape);
  }
  return fmt::format(headerText, fmt::arg("name", name), fmt::arg("capitals", capitals),
                     fmt::arg("bytes", workspaceBytes(workspace)),
                     fmt::arg("members", workspaceMembers(workspace)), fmt::arg("statuses", statuses),
                     fmt::arg("parameters", parameters));
}

std::string entryOf(const std::string& name, const std::vector<CArgument>& arguments,
                    const CRoutine& routine) {
  std::vector<std::string> names;
  std::string parameters;
  for (const CArgument& argument : arguments) {
    names.push_back(argument.isFeed ? fmt::format("in{}", names.size())
                                    : fmt::format("out{}", names.size() - routine.parameterCount));
    parameters += fmt::format("{} {}, ", argument.pointer(), names.back());
  }
  names.emplace_back("workspace");
  std::string body;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!std::ranges::binary_search(routine.function.taken, i))
      body += fmt::format("  (void){};\n", names[i]);
  }
  const std::string call = routine.function.call([&](std::size_t place) { return names[place]; });
  body += routine.function.canFail ? fmt::format("  return {};\n", call)
                                   : fmt::format("  {};\n  return 0;\n", call);
  return fmt::format("\nint {}({}void* workspace) {{\n{}}}\n", name, parameters, body);
}

}  // namespace

CSource cSourceOf(const Graph& graph, const PlanSpec& spec, const std::string& name) {
  requireFreeInC(name);
  const auto lock = graph.lock();
  const VariableList outputs = membersOf(graph, spec.outputs);
  Program program = lower(graph, outputs, bindFeeds(graph, spec.feeds), spec.updates,
                          spec.training.value_or(!varsWrittenBy(graph, spec.updates).empty()));
  program.passes = spec.passes;
  program.checksNonFinite = false;
  runPasses(program, PlainLoops());

  VariableList feeds;
  std::vector<CArgument> arguments;
  for (const auto& [feed, array] : spec.feeds) {
    feeds.push_back(&placeHolderNamed(graph, feed));
    arguments.push_back({true, feed, {array.dataType(), array.shape()}});
    if (!mayEqual(arguments.back().type, feeds.back()->type)) {
      fail("placeholder {:?} takes {} {}, but is fed {} {}", feed, feeds.back()->type.dataType,
           feeds.back()->type.shape, array.dataType(), array.shape());
    }
  }
  for (std::size_t i = 0; i < outputs.size(); ++i)
    arguments.push_back({false, outputs[i]->name, program.values[program.outputs[i]].type});
  requireExpressibleInC(program, feeds, outputs);
  if (program.passes.inPlace) planEdits(program);

  CFile file(name);
  const CRoutine routine = writeRoutine(file, feeds, program);
  std::string source =
      fmt::format(sourceStart, fmt::arg("name", name), fmt::arg("capitals", inCapitals(name)));
  file.appendTo(source);
  source += entryOf(name, arguments, routine);
  return {headerOf(name, arguments, routine.workspace), std::move(source)};
}

}  // namespace dodiff::detail
