#pragma once

#include <memory>

namespace dodiff::detail {

/// The recursive lock of a graph.
class GraphMutex {
 public:
  GraphMutex();
  GraphMutex(const GraphMutex&) = delete;
  GraphMutex& operator=(const GraphMutex&) = delete;
  ~GraphMutex();

  void lock();

  /// The same, for a caller that will add to the graph.
  void lockToBuild();

  void unlock();

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace dodiff::detail
