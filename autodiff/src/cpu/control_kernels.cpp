#include "cpu/control_kernels.hpp"

#include "linalg/array/array_access.hpp"
#include "linalg/errors/error_context.hpp"
#include "primitives/nudge.hpp"
#include "regions/trial.hpp"
#include "regions/while_loop.hpp"

namespace dodiff::detail {

namespace {

/// Whether it has run to its end.
bool runTrial(const Subroutine& body, const Buffers& buffers) {
  body.open(buffers.scratch);
  for (std::size_t i = 0; i < body.parameterCount(); ++i) body.bind(buffers.scratch, i, buffers.inputs[i]);
  try {
    body.run(buffers.scratch, stepsToTime(buffers, 0));
    return true;
  } catch (const Error& error) {
    rethrowIfOutOfRoom(error);
    return false;
  }
}

}  // namespace

Kernel hostCallOf(const BranchStep& branch, const Subroutines& bodies, const std::vector<Edit>& edits) {
  Kernel kernel;
  for (const Subroutine& body : bodies) {
    kernel.scratchBytes = std::max(kernel.scratchBytes, body.frameBytes());
    kernel.canFail = kernel.canFail || body.canFail();
  }
  kernel.run = [bodies, edits, used = branch.outputs,
                count = bodies[0].parameterCount()](const Buffers& buffers) {
    const std::size_t chosen = bodies.size() == 1 || *buffers.input<bool>(static_cast<int>(count)) ? 0 : 1;
    const Subroutine& body = bodies[chosen];
    body.open(buffers.scratch);
    for (std::size_t i = 0; i < count; ++i) body.bind(buffers.scratch, i, buffers.inputs[i]);
    for (const auto& [output, input] : edits) {
      const TensorType& type = body.feedOf(input)->type;
      copyBytes(buffers.inputs[input], byteCount(type.shape, type.dataType), buffers.outputs[output]);
    }
    // The slots of an edited result are its parameter's too.
    for (std::size_t i = 0; i < used.size(); ++i) body.redirect(buffers.scratch, i, buffers.outputs[used[i]]);
    body.run(buffers.scratch, stepsToTime(buffers, chosen));
    for (std::size_t i = 0; i < used.size(); ++i)
      body.copyResult(buffers.scratch, i, buffers.outputs[used[i]]);
  };
  return kernel;
}

/// The state lives in the outputs.
Kernel hostCallOf(const WhileStep& loop, const Subroutines& bodies) {
  const auto run = [test = bodies[0], body = bodies[1], stateBytes = loop.stateBytes,
                    most = loop.mostTrips](const Buffers& buffers) {
    void* testFrame = buffers.scratch;
    void* bodyFrame = static_cast<std::byte*>(buffers.scratch) + test.frameBytes();
    PlanStep* const testSteps = stepsToTime(buffers, 0);
    PlanStep* const bodySteps = stepsToTime(buffers, 1);
    test.open(testFrame);
    body.open(bodyFrame);
    for (std::size_t i = 0; i < body.parameterCount(); ++i) {
      const bool isState = i < stateBytes.size();
      if (isState) copyBytes(buffers.inputs[i], stateBytes[i], buffers.outputs[i]);
      test.bind(testFrame, i, isState ? buffers.outputs[i] : buffers.inputs[i]);
      body.bind(bodyFrame, i, isState ? buffers.outputs[i] : buffers.inputs[i]);
    }
    test.runPrologue(testFrame, testSteps);
    body.runPrologue(bodyFrame, bodySteps);
    const auto goesOn = [&] {
      test.run(testFrame, testSteps);
      return *static_cast<const bool*>(test.result(testFrame, 0));
    };
    std::int64_t& trips = *buffers.output<std::int64_t>(static_cast<int>(stateBytes.size())) = 0;
    while (goesOn()) {
      countTrip(trips, most);
      body.run(bodyFrame, bodySteps);
      for (std::size_t i = 0; i < stateBytes.size(); ++i) body.copyResult(bodyFrame, i, buffers.outputs[i]);
    }
  };
  return {.run = run,
          .scratchBytes = bodies[0].frameBytes() + bodies[1].frameBytes(),
          .canFail = loop.mostTrips || bodies[0].canFail() || bodies[1].canFail()};
}

Kernel hostCallOf(const PartsStep& step, const Subroutines& bodies) {
  const std::size_t frameBytes = alignedSize(bodies[0].frameBytes());
  const auto run = [step, body = bodies[0], frameBytes,
                    tasks = Tasks(step.parts, 1)](const Buffers& buffers) {
    tasks.run([&](std::int64_t part, std::int64_t end) {
      for (void* frame = static_cast<std::byte*>(buffers.scratch) + part * frameBytes; part < end; ++part) {
        const auto outputAt = [&](std::size_t i) {
          return buffers.output<std::byte>(static_cast<int>(i)) + part * step.outputBytes[i];
        };
        body.open(frame);
        for (std::size_t i = 0; i < step.inputBytes.size(); ++i)
          body.bind(frame, i, buffers.input<std::byte>(static_cast<int>(i)) + part * step.inputBytes[i]);
        for (std::size_t i = 0; i < step.outputBytes.size(); ++i) body.redirect(frame, i, outputAt(i));
        body.run(frame, part == 0 ? stepsToTime(buffers, 0) : nullptr);
        for (std::size_t i = 0; i < step.outputBytes.size(); ++i) body.copyResult(frame, i, outputAt(i));
      }
    });
  };
  return {.run = run, .scratchBytes = step.parts * frameBytes};
}

Kernel hostCallOf(const TrialStep& trial, const Subroutines& bodies) {
  const std::size_t firstResult = bodies[0].parameterCount();
  Kernel kernel{.scratchBytes = bodies[0].frameBytes()};
  for (std::size_t i = firstResult; i < trial.inputs.size(); ++i) kernel.inPlace.push_back(ArgSet::only(i));
  std::vector<GapSearch> searches;
  for (const Node* nudge : trial.nudges) searches.emplace_back(*nudge, trial.inputs[searches.size()]);
  kernel.run = [trial, searches, firstResult, body = bodies[0]](const Buffers& buffers) {
    bool isMet = false;
    for (std::size_t i = 0; i < trial.nudges.size(); ++i) {
      const std::optional<std::size_t>& trips = trial.trips[i];
      const std::int64_t rows = trips ? *buffers.input<std::int64_t>(static_cast<int>(*trips)) : INT64_MAX;
      isMet = isMet || searches[i](buffers.inputs[i], rows);
    }
    const bool tried = isMet && runTrial(body, buffers);
    for (std::size_t i = 0; firstResult + i < trial.inputs.size(); ++i) {
      const TensorType& type = trial.inputs[firstResult + i];
      const void* first = buffers.inputs[firstResult + i];
      if (first != buffers.outputs[i])
        copyBytes(first, byteCount(type.shape, type.dataType), buffers.outputs[i]);
      if (tried) spoil(type, body.result(buffers.scratch, i), buffers.outputs[i]);
    }
  };
  return kernel;
}

}  // namespace dodiff::detail
