#include "autodiff/graph_mutex.hpp"

#include <mutex>

namespace dodiff::detail {

struct GraphMutex::State {
  std::recursive_mutex mutex;
};

GraphMutex::GraphMutex() : state_(std::make_unique<State>()) {}
GraphMutex::~GraphMutex() = default;

void GraphMutex::lock() { state_->mutex.lock(); }
void GraphMutex::lockToBuild() { lock(); }
void GraphMutex::unlock() { state_->mutex.unlock(); }

}  // namespace dodiff::detail
