// The calls that take requests. `next` is the function that Carpool stands before.
#pragma once

#include <tuple>
#include <vector>

#include "runtime/mpi/state/process.h"

namespace carpool::runtime {

enum class Awaits : std::uint8_t { some, all };

// Where the error of a request goes: the result, the status of each request, or that of each listed one.
enum class Reports : std::uint8_t { one, each, listed };

// The caller's array of statuses, if it has one.
struct Statuses {
  MPI_Status* all = nullptr;
  const int* count = nullptr;
  const int* indices = nullptr;  // Null if each request has its own.
};

int raise_failures(std::span<const ProxyRequests::Failure> failures, int result, const Statuses& statuses);

template <Awaits What, Reports How = Reports::one>
struct Completion {
  template <typename Call>
  static int around(std::span<MPI_Request> array, const Call& call, const Statuses& statuses = {}) {
    Process* process = Process::running();
    if (process == nullptr || !process->requests().has_running() || array.data() == nullptr) return call();
    std::optional<ProxyRequests> proxies;
    const int error = if_successful(MPI_SUCCESS, [&] {
      proxies.emplace(process->requests(), array);
      if (What == Awaits::all) proxies->wait_unless_mixed();
    });
    if (error != MPI_SUCCESS) {
      proxies.reset();
      return invoke_errhandler(error, process->requests().comm_of(array));
    }
    const int result = call();
    const std::vector<ProxyRequests::Failure> failures = proxies->take_failures();
    proxies.reset();
    return failures.empty() ? result : raise_failures(failures, result, statuses);
  }

  template <typename... Rest>
  static int run(int (*next)(MPI_Request*, Rest...), MPI_Request* request, Rest... rest) {
    return around({request, 1}, [&] { return next(request, rest...); });
  }

  template <typename... Rest>
  static int run(int (*next)(int, MPI_Request*, Rest...), int count, MPI_Request* array, Rest... rest) {
    const auto list = std::tie(rest...);
    Statuses statuses;
    if constexpr (How == Reports::each) statuses = {std::get<sizeof...(rest) - 1>(list), &count};
    if constexpr (How == Reports::listed)
      statuses = {std::get<2>(list), std::get<0>(list), std::get<1>(list)};
    return around(
        {array, static_cast<std::size_t>(std::max(count, 0))}, [&] { return next(count, array, rest...); },
        statuses);
  }
};

// Without commas, for the table of exports.
using WaitAll = Completion<Awaits::all, Reports::each>;
using TestAll = Completion<Awaits::some, Reports::each>;
using EndSome = Completion<Awaits::some, Reports::listed>;

// MPI_Request_get_status and its kin, which leave the handles as they are.
struct Inquiry {
  static int run(int (*next)(MPI_Request, int*, MPI_Status*), MPI_Request request, int* flag,
                 MPI_Status* status) {
    return Completion<Awaits::some>::around({&request, 1}, [&] { return next(request, flag, status); });
  }

  template <typename Next, typename... Rest>
  static int run(Next next, int count, const MPI_Request* array,
                 Rest... rest) requires(sizeof...(Rest) >= 2) {
    if (count <= 0 || array == nullptr) return next(count, array, rest...);
    std::vector<MPI_Request> copy(array, array + count);
    return Completion<Awaits::some>::around(copy, [&] { return next(count, copy.data(), rest...); });
  }
};

struct Start {
  static int run(int (*next)(MPI_Request*), MPI_Request* request) {
    Process* process = Process::running();
    if (process == nullptr || !process->requests().has_persistent() || request == nullptr)
      return next(request);
    std::optional<MPI_Request> left;
    const int error = if_successful(MPI_SUCCESS, [&] { left = process->requests().start(*request); });
    if (error != MPI_SUCCESS) return invoke_errhandler(error, process->requests().comm_of({request, 1}));
    return left ? next(*left == *request ? request : &*left) : MPI_SUCCESS;
  }

  // The standard defines this as a start of each.
  static int run(int (*next)(int, MPI_Request*), int count, MPI_Request* array) {
    Process* process = Process::running();
    if (process == nullptr || !process->requests().has_persistent() || array == nullptr || count < 0)
      return next(count, array);
    int result = MPI_SUCCESS;
    for (int index = 0; index < count && result == MPI_SUCCESS; ++index)
      result = run(mpi().Start, &array[index]);
    return result;
  }
};

struct Release {
  static int run(int (*next)(MPI_Request*), MPI_Request* request) {
    if (Process* process = Process::running(); process != nullptr && request != nullptr)
      process->requests().forget(*request);
    return next(request);
  }
};

}  // namespace carpool::runtime
