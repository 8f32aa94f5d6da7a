#include "core/node.hpp"

#include <utility>

namespace shunt {

Node::Node(DType dtype, Shape shape, Recipe recipe, State state)
    : dtype_(dtype), shape_(std::move(shape)), recipe_(std::move(recipe)), state_(std::move(state)) {}

// A chain of a million nodes would overflow the stack if each destructor ran the next, so inner ones hand
// their inputs to the outermost.
Node::~Node() {
  thread_local std::vector<NodePtr>* doomed = nullptr;
  if (doomed != nullptr) {
    for (NodePtr& input : state_.inputs) doomed->push_back(std::move(input));
    return;
  }
  doomed = &state_.inputs;
  while (!doomed->empty()) {
    const NodePtr next = std::move(doomed->back());
    doomed->pop_back();
  }
  doomed = nullptr;
}

Node::State Node::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

void Node::settle(std::shared_ptr<Storage> storage) {
  State before;  // destroyed after the lock is released
  const std::lock_guard lock(mutex_);
  if (!state_.storage) before = std::exchange(state_, State{.storage = std::move(storage)});
}

void Node::mark_read() {
  const std::lock_guard lock(mutex_);
  state_.read_before = true;
}

}  // namespace shunt
