// The requests of Carpool's own calls. The user's handle is always a real request, since Fortran bindings
// look inside it. A running call has a generalized request. Where that is not the handle itself, it is a
// proxy, which replaces the handle during each call that waits or tests.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/mpi/requests/pending_call.h"
#include "runtime/mpi/requests/persistent_tuning.h"

namespace carpool::runtime {

// By the user's handle. While it is empty, a lookup takes no lock.
template <typename Value>
class RequestMap {
 public:
  bool is_empty() const { return size_.load(std::memory_order_relaxed) == 0; }

  // `use` gets the map under its lock.
  template <typename Use>
  auto with(const Use& use) {
    struct Visit {
      RequestMap& map;
      const std::unique_lock<std::mutex> lock = lock_against_other_calls(map.mutex_);
      ~Visit() { map.size_.store(map.values_.size(), std::memory_order_relaxed); }
    } visit{*this};
    return use(values_);
  }

  std::optional<Value> take(MPI_Request handle) {
    if (is_empty()) return std::nullopt;
    auto node = with([handle](auto& values) { return values.extract(handle); });
    return node ? std::optional(std::move(node.mapped())) : std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<MPI_Request, Value> values_;
  std::atomic<std::size_t> size_ = 0;
};

class OwnRequests {
 public:
  // The handle is the MPI's own request for the same call, which is started whenever the MPI is to have it.
  struct Persistent {
    Operation operation;
    Stats* stats;
    Reason permanent_reason = Reason::none;
    std::shared_ptr<PendingCall> call{};
    std::shared_ptr<PersistentTuning> tuning{};  // Under `auto`.
    PersistentTuning::Entry entry = 0;
  };

  // Starts a nonblocking call, and gives the user's handle.
  MPI_Request start(std::shared_ptr<PendingCall> call, const Config& config, MPI_Comm private_comm,
                    const PendingCall::StartReference& start_reference);

  bool has_persistent() const { return !persistent_.is_empty(); }
  void add(MPI_Request handle, Persistent request);
  // Gives what the MPI should start in its place, if anything.
  std::optional<MPI_Request> start(MPI_Request handle);

  // Before the MPI frees the handle. A running call goes on.
  void forget(MPI_Request handle);
  void clear();

  // Whose error handler answers for these requests.
  MPI_Comm comm_of(std::span<const MPI_Request> handles);

  bool has_running() const { return !running_.is_empty(); }

 private:
  friend class ProxyRequests;

  struct Running {
    MPI_Request proxy;
    std::shared_ptr<PendingCall> call;

    bool is_persistent() const { return form_of(call->operation) == Form::persistent; }
  };

  RequestMap<Persistent> persistent_;
  RequestMap<Running> running_;
};

// While it lives, the array holds the proxies. Afterwards it is as the MPI would have left the handles.
class ProxyRequests : NonMovable {
 public:
  ProxyRequests(OwnRequests& requests, std::span<MPI_Request> array);
  ~ProxyRequests();

  // Carpool can sleep where the MPI would poll. But the MPI's own requests need that polling.
  void wait_unless_mixed() const;

  struct Failure {
    int index;
    int error;
    MPI_Comm comm;
  };
  // Of the calls whose requests the MPI has just ended.
  std::vector<Failure> take_failures() const;

 private:
  struct Swap {
    MPI_Request* place;
    MPI_Request handle;
    OwnRequests::Running running;
  };

  OwnRequests& requests_;
  const MPI_Request* first_;
  std::vector<Swap> swaps_;
  bool is_mixed_ = false;
};

bool is_open_mpi_5();

// Its Fortran binding of this call writes past the end of any request but its own, even of one that looks
// finished. A caller in Fortran cannot be told from one in C.
[[gnu::always_inline]] inline bool binding_damages_own_request(Operation operation) {
  return form_of(operation) == Form::nonblocking &&
         blocking_form(operation) == Operation::neighbor_allgatherv && is_open_mpi_5();
}

}  // namespace carpool::runtime
