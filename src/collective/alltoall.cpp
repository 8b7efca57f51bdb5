#include "collective/alltoall.h"

#include "buffer/gpu_runtime.h"
#include "collective/arguments.h"

namespace carpool {
namespace {

struct Outcome {
  Reason reason_to_pass = Reason::none;
  int error = MPI_SUCCESS;
};

template <typename Blocks>
int run_exchange(Process& process, Communicator& communicator, Operation operation,
                 const Arguments<Blocks>& arguments, const CheckedArguments& checked) {
  Communicator::Engine& engine = communicator.engine();
  const MpiNetwork* device_copier = has_gpu_runtime() ? engine.network.get() : nullptr;
  const UserBuffer receive(arguments.receive, checked.receive, engine.receive_blocks, device_copier);
  const std::span send_blocks(engine.send_blocks.data(),
                              arguments.in_place() ? 0 : engine.send_blocks.size());
  const UserBuffer send(arguments.send, checked.send, send_blocks, device_copier);
  const Buffer& source = arguments.in_place() ? receive.in_bytes() : send.in_bytes();
  Call call(source, receive.in_bytes(), Blocks::kAreEqual ? source : receive.in_bytes());
  const bool is_empty_everywhere = Blocks::kAreEqual && source.largest_block() == 0;
  try {
    if (!is_empty_everywhere) {
      engine.exchange->start(call);
      run_to_end(*engine.exchange, process.waiting_room());
    }
  } catch (const std::exception&) {
    communicator.abandon();
    throw;
  }
  process.tally().accelerated(operation, call.traffic);
  return engine.network->take_truncation() || call.truncated ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
}

template <typename Blocks>
Outcome try_to_serve(Process& process, Operation operation, const Arguments<Blocks>& arguments) {
  if (process.settings().policy == Policy::never) return {Reason::policy};
  if (arguments.comm == mpi().comm_null || arguments.comm == MPI_Comm{}) return {Reason::invalid_argument};
  try {
    Communicator& communicator = Communicator::of(process, arguments.comm);
    if (communicator.is_abandoned()) return {Reason::none, MPI_ERR_OTHER};
    if (communicator.lasting_reason() != Reason::none) return {communicator.lasting_reason()};
    const std::optional<CheckedArguments> checked =
        check_arguments(arguments, communicator, process.datatypes());
    if (!checked) return {Reason::invalid_argument};

    std::optional<std::size_t> equal_block_bytes;
    if (Blocks::kAreEqual) equal_block_bytes = checked->send.largest_block();
    if (const Reason reason = communicator.choose(equal_block_bytes); reason != Reason::none) return {reason};
    return {Reason::none, run_exchange(process, communicator, operation, arguments, *checked)};
  } catch (const std::exception&) {
    return {Reason::none, code_of_current_exception()};
  }
}

// The user's error handler may throw, so it runs outside our own try block.
template <typename Blocks, typename PassThrough>
int serve(Operation operation, const Arguments<Blocks>& arguments, const PassThrough& pass_through) {
  Process* process = Process::running();
  if (process == nullptr) return pass_through();

  const Outcome outcome = try_to_serve(*process, operation, arguments);
  if (outcome.reason_to_pass == Reason::none) {
    if (outcome.error != MPI_SUCCESS) mpi().Comm_call_errhandler(arguments.comm, outcome.error);
    return outcome.error;
  }
  process->tally().passed_through(operation, outcome.reason_to_pass);
  return pass_through();
}

template <typename Count>
int serve_alltoall(int (*real)(const void*, Count, MPI_Datatype, void*, Count, MPI_Datatype, MPI_Comm),
                   const void* send, Count send_count, MPI_Datatype send_type, void* receive,
                   Count receive_count, MPI_Datatype receive_type, MPI_Comm comm) {
  return serve<EqualBlocks>(
      Operation::alltoall, {{send, {send_count}, send_type}, {receive, {receive_count}, receive_type}, comm},
      [&] { return real(send, send_count, send_type, receive, receive_count, receive_type, comm); });
}

template <typename Real, typename Blocks>
int serve_alltoallv(Real real, const Arguments<Blocks>& call) {
  return serve(Operation::alltoallv, call, [&] {
    const auto& [send, receive, comm] = call;
    return real(send.start, send.blocks.counts, send.blocks.displacements, send.type,
                const_cast<void*>(receive.start), receive.blocks.counts, receive.blocks.displacements,
                receive.type, comm);
  });
}

}  // namespace

int alltoall(const void* send, int send_count, MPI_Datatype send_type, void* receive, int receive_count,
             MPI_Datatype receive_type, MPI_Comm comm) {
  return serve_alltoall(mpi().Alltoall, send, send_count, send_type, receive, receive_count, receive_type,
                        comm);
}

int alltoallv(const void* send, const int* send_counts, const int* send_places, MPI_Datatype send_type,
              void* receive, const int* receive_counts, const int* receive_places, MPI_Datatype receive_type,
              MPI_Comm comm) {
  return serve_alltoallv(mpi().Alltoallv, Arguments<ListedBlocks<int, int>>{
                                              {send, {send_counts, send_places}, send_type},
                                              {receive, {receive_counts, receive_places}, receive_type},
                                              comm});
}

#if MPI_VERSION >= 4
int alltoall_c(const void* send, MPI_Count send_count, MPI_Datatype send_type, void* receive,
               MPI_Count receive_count, MPI_Datatype receive_type, MPI_Comm comm) {
  return serve_alltoall(mpi().Alltoall_c, send, send_count, send_type, receive, receive_count, receive_type,
                        comm);
}

int alltoallv_c(const void* send, const MPI_Count* send_counts, const MPI_Aint* send_places,
                MPI_Datatype send_type, void* receive, const MPI_Count* receive_counts,
                const MPI_Aint* receive_places, MPI_Datatype receive_type, MPI_Comm comm) {
  return serve_alltoallv(mpi().Alltoallv_c, Arguments<ListedBlocks<MPI_Count, MPI_Aint>>{
                                                {send, {send_counts, send_places}, send_type},
                                                {receive, {receive_counts, receive_places}, receive_type},
                                                comm});
}
#endif

}  // namespace carpool
