#include <algorithm>
#include <numeric>

#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/rewriter.hpp"
#include "autodiff/solver_node.hpp"
#include "linalg/array/array_access.hpp"
#include "regions/region_op.hpp"
#include "regions/tracer.hpp"

namespace dodiff::detail {
namespace {

/// `result` as a function. Capture i stands for `taken[i]`, unless that is null.
Problem::Function functionOf(const SDVariables& likes, const VariableList& parameters,
                             const VariableList& taken, const Variable* result) {
  return {likes, [=](const SDVariables& arguments, const SDVariables& captures) {
            Graph& graph = *result->graph;
            Replacements replacements;
            for (std::size_t i = 0; i < parameters.size(); ++i)
              replacements[parameters[i]] = &graph.member(arguments[i]);
            for (std::size_t i = 0; i < taken.size(); ++i) {
              if (taken[i] != nullptr) replacements[taken[i]] = &graph.member(captures[i]);
            }
            // The copies are a part of the model, even in a gradient's rule.
            const Temporarily origin(graph.scope().origin, nullptr);
            return Access::handle(*rewrite({result}, std::move(replacements)).front());
          }};
}

/// Its arguments are the hints, the inputs, the captures, a `like` for each argument of each function, and
/// whatever else the body reads. Attribute "results" is the body's, and "otherResults" the functions'.
class SolverOp final : public RegionOp {
 public:
  SolverOp(const Solver& solver, const SDVariables& arguments, const Attributes& given)
      : RegionOp(arguments, given), solver_(solver) {
    std::size_t used = firstCapture() + captures_;
    bool suits = arguments.size() == parameters().size() && captures_ <= arguments.size() &&
                 !results_.empty() && !functions_.empty() && arities_.size() == functions_.size();
    for (const std::int64_t arity : arities_) {
      suits = suits && arity > 0 && arity <= std::ssize(arguments);
      used += static_cast<std::size_t>(arity);
    }
    if (!suits || used > arguments.size()) fail("its arguments do not suit its attributes");
  }

  std::string_view opName() const override { return solver_.name; }
  Types calculateOutputTypes(InputTypes inputs) const override { return typesOf(results_, inputs); }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    const std::vector<NDArray> values = evaluate(results_, inputs);
    for (std::size_t i = 0; i < values.size(); ++i) copyValues(values[i], outputs[i]);
  }

  SDVariables ownTangents(const SDVariables& given) const override {
    const Temporarily role(graphOf(arg()).scope().sweepRole, SweepRole::Reverse);
    return solver_.tangents(problem(), part(given, solver_.hints, firstLike()));
  }

 private:
  template <class List>
  static List part(const List& list, std::size_t begin, std::size_t end) {
    return {list.begin() + static_cast<std::ptrdiff_t>(begin),
            list.begin() + static_cast<std::ptrdiff_t>(end)};
  }

  std::size_t firstCapture() const { return solver_.hints + solver_.inputs; }
  std::size_t firstLike() const { return firstCapture() + captures_; }

  Problem problem() const {
    Problem own{part(args(), 0, solver_.hints),
                part(args(), solver_.hints, firstCapture()),
                part(args(), firstCapture(), firstLike()),
                {},
                attributes()};
    for (const char* ofNode : {"parameters", "results", "otherResults", "arities", "captures"})
      own.settings.erase(ofNode);
    const VariableList taken = part(parameters(), firstCapture(), firstLike());
    for (std::size_t i = 0, begin = firstLike(); i < functions_.size(); ++i) {
      const std::size_t end = begin + static_cast<std::size_t>(arities_[i]);
      own.functions.push_back(
          functionOf(part(args(), begin, end), part(parameters(), begin, end), taken, functions_[i]));
      begin = end;
    }
    return own;
  }

  VariableList results() const override { return joined(results_, functions_); }
  std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                               const Attributes& given) const override {
    return std::make_unique<SolverOp>(solver_, arguments, given);
  }

  OpTraits plannerTraits() const override {
    OpTraits traits = traitsOfLoop();
    traits.flat = {};  // the tests that end its loops do not bend the solution
    traits.singularity = {};
    traits.costly = traits.solves = true;
    traits.hasOwnTangents = solver_.tangents != nullptr;
    const VariableSet defining = parametersRead(regionOf({functions_.front()}), carriesGradient);
    const VariableSet read = parametersRead(regionOf(results_));
    const auto likes = static_cast<std::size_t>(std::reduce(arities_.begin(), arities_.end()));
    for (std::size_t i = 0; i < parameters().size(); ++i) {
      const bool isInput = i >= solver_.hints && i < firstCapture();
      const bool isCapture = i >= firstCapture() && i < firstLike();
      if (!isInput && !(isCapture && defining.contains(parameters()[i]))) traits.bypassed.add(i);
      if (isInput) traits.shapeOnly.remove(i);
      if (i >= firstLike() && i < firstLike() + likes && !read.contains(parameters()[i]))
        traits.shapeOnly.add(i);
    }
    return traits;
  }

  Kernel prepareKernel(const KernelRequest& request) const override {
    BranchStep call;
    VariableList used;
    for (std::size_t i = 0; i < results_.size(); ++i) {
      if (request.unusedOutputs.has(i)) continue;
      call.outputs.push_back(i);
      used.push_back(results_[i]);
    }
    std::vector<Body> bodies;
    bodies.push_back(lowered("solver", used, request.inputs, request));
    bodies.front().program.checksNonFinite = false;  // it steps back from those
    return {.skipsUnusedOutputs = true, .step = stepOf(std::move(call), std::move(bodies))};
  }

  SDVariables differentiate(const SDVariables& gradients, const ArgSet& wanted) const override {
    const Temporarily role(graphOf(arg()).scope().sweepRole, SweepRole::Reverse);
    ArgSet varying;
    for (std::size_t i = solver_.hints; i < firstLike(); ++i) {
      if (wanted.has(i)) varying.add(i - solver_.hints);
    }
    SDVariables all(solver_.hints);
    if (!varying.empty())
      all = joined(all, solver_.gradients(problem(), outputVariables(), gradients, varying));
    all.resize(args().size());
    return all;
  }

  const Solver& solver_;
  std::size_t captures_ = attribute<int>("captures");
  std::vector<std::int64_t> arities_ = attribute<std::vector<std::int64_t>>("arities");
  VariableList results_ = variables("results");
  VariableList functions_ = variables("otherResults");
};

}  // namespace

SDVariable Problem::call(std::size_t function, const SDVariables& arguments) const {
  if (function >= functions.size() || arguments.size() != functions[function].likes.size())
    fail("its arguments do not suit its attributes");
  return functions[function].apply(arguments, captures);
}

void Problem::trace(const CallSite& site, const SDVariables& likes,
                    const std::function<SDVariable(const SDVariables&)>& f) {
  Tracer tracer(site, likes);
  const VariableList parameters = parametersOf(tracer.pass(likes));
  const SDVariable value = f(handlesOf(parameters));
  functions.push_back(tracer.finish([&] {
    const VariableList result = tracer.members({value});
    std::unordered_map<const Variable*, std::size_t> places;
    for (const Variable* capture : tracer.members(captures)) places.emplace(capture, places.size());
    VariableList taken(captures.size());
    for (const auto& [variable, handle] : tracer.capturedWithInvariants(result, parameters)) {
      if (places.emplace(variable, captures.size()).second) captures.push_back(handle);
      taken.resize(captures.size());
      taken[places.at(variable)] = variable;
    }
    return functionOf(likes, parameters, taken, result.front());
  }));
}

SDVariables Problem::varying() const { return joined(inputs, captures); }

Problem Problem::withStandIns(const ArgSet& chosen) const {
  Problem local = *this;
  std::size_t place = 0;
  for (SDVariables* list : {&local.inputs, &local.captures}) {
    for (SDVariable& each : *list) {
      if (chosen.has(place++)) each = identityOf(each);
    }
  }
  return local;
}

SDVariables addSolver(const Solver& solver, const Problem& problem) {
  Graph& graph = graphOf(problem.functions.front().likes.front());
  PassedList passed;
  const auto parametersFor = [&](SDVariables list) {
    for (SDVariable& each : list)
      each = Access::handle(
          *passed.emplace_back(Passed{graph.addParameter(graph.member(each).type), each}).parameter);
    return list;
  };
  Problem inside = problem;
  for (SDVariables* list : {&inside.hints, &inside.inputs, &inside.captures}) *list = parametersFor(*list);

  // The body is made of copies of the functions as they are kept, which read nothing else.
  VariableList functions;
  std::vector<std::int64_t> arities;
  for (Problem::Function& function : inside.functions) {
    const SDVariables arguments = parametersFor(function.likes);
    functions.push_back(&graph.member(function.apply(arguments, inside.captures)));
    arities.push_back(std::ssize(arguments));
    function = functionOf(arguments, membersOf(graph, arguments), membersOf(graph, inside.captures),
                          functions.back());
  }
  const VariableList results = membersOf(graph, solver.solve(inside));

  const VariableList own = parametersOf(passed);
  passed = joined(passed, capturedBy({joined(results, functions), {own.begin(), own.end()}}));
  Attributes attributes = problem.settings;
  attributes.insert({{"parameters", variablesAttribute(parametersOf(passed))},
                     {"results", variablesAttribute(results)},
                     {"otherResults", variablesAttribute(functions)},
                     {"arities", arities},
                     {"captures", std::ssize(problem.captures)}});
  return addNode(std::make_unique<SolverOp>(solver, argumentsOf(passed), attributes))
      .creator()
      ->outputVariables();
}

void registerSolver(OpRegistry& registry, const Solver& solver) {
  registry.add(customOp(solver.name, [&solver](const SDVariables& arguments, const Attributes& attributes) {
    return std::make_unique<SolverOp>(solver, arguments, attributes);
  }));
}

}  // namespace dodiff::detail
