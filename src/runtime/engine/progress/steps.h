// A task that is written as a coroutine: a sequence of steps, each of which is polled until it is done.
#pragma once

#include <coroutine>
#include <cstddef>
#include <utility>
#include <vector>

#include "runtime/engine/progress/task.h"

namespace carpool::runtime {

struct CollectiveArgs;

class StepTask : public Task {
 public:
  Progress advance() final {
    if (step_ != nullptr) {
      if (const Progress progress = poll_(step_); progress != Progress::done) return progress;
      step_ = nullptr;
    }
    coroutine_.resume();
    return step_ != nullptr ? Progress::moved : Progress::done;
  }

  Event awaited_event() const final { return {awaited_}; }

 protected:
  using Task::Task;
  ~StepTask() = default;

 private:
  friend struct Steps;
  template <typename Poll, typename Result>
  friend class Step;

  std::vector<std::max_align_t> frame_;  // Every call uses it again, and so allocates nothing.
  std::coroutine_handle<> coroutine_;
  void* step_ = nullptr;  // The one that the coroutine awaits.
  Progress (*poll_)(void* step) = nullptr;
  Event::Kind awaited_ = Event::anything;
};

// What such a coroutine returns. Its first parameter is its task. Any thread may resume it, and one that has
// failed is never destroyed, so its variables own nothing.
// NOLINTBEGIN(readability-convert-member-functions-to-static): the compiler calls these on an object
struct Steps {
  struct promise_type {
    promise_type(StepTask& owner, const auto& /*call*/) : task(owner) {}

    static void* operator new(std::size_t bytes, StepTask& task, const CollectiveArgs& /*call*/) {
      const std::size_t units = bytes / sizeof(std::max_align_t) + 1;
      if (task.frame_.size() < units) task.frame_.resize(units);
      return task.frame_.data();
    }
    static void operator delete(void* /*frame*/) {}  // NOLINT(misc-new-delete-overloads)

    Steps get_return_object() {
      task.coroutine_ = std::coroutine_handle<promise_type>::from_promise(*this);
      return {};
    }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    [[noreturn]] void unhandled_exception() { throw; }

    StepTask& task;
  };
};
// NOLINTEND(readability-convert-member-functions-to-static)

// What the coroutine awaits. `poll` gives a Progress, and once that is `done`, `result` gives the value.
// Meanwhile the rank may sleep until the event.
template <typename Poll, typename Result>
class [[nodiscard]] Step {
 public:
  Step(Event::Kind awaited, Poll poll, Result result) : awaited_(awaited), poll_(poll), result_(result) {}

  bool await_ready() { return poll_() == Progress::done; }
  void await_suspend(std::coroutine_handle<Steps::promise_type> coroutine) {
    StepTask& task = coroutine.promise().task;
    task.step_ = this;
    task.poll_ = [](void* step) { return static_cast<Step*>(step)->poll_(); };
    task.awaited_ = awaited_;
  }
  auto await_resume() { return result_(); }

 private:
  Event::Kind awaited_;
  Poll poll_;
  Result result_;
};

// A step that only waits, until `is_ready` is true.
auto step_when(Event::Kind awaited, auto is_ready, auto result) {
  return Step(
      awaited, [is_ready]() mutable { return is_ready() ? Progress::done : Progress::stuck; }, result);
}

}  // namespace carpool::runtime
