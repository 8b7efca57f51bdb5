#include "bench/meeting_workload.h"

#include <numeric>

#include "common/error.h"
#include "common/format.h"

namespace carpool::bench {

MeetingWorkload::MeetingWorkload(const World& world, Job job, std::size_t size)
    : Workload(world),
      job_(job),
      bytes_(static_cast<int>(size)),
      counts_(gathers(job) ? world.ranks : 1, bytes_),
      places_(counts_.size()),
      send_((size + sizeof(std::uint64_t) - 1) / sizeof(std::uint64_t)),
      receive_(size * counts_.size()) {
  std::exclusive_scan(counts_.begin(), counts_.end(), places_.begin(), 0);
  if (job.operation == Operation::allreduce) sums_.resize(send_.size());
  if (job.setting == Job::in_a_round) sums_.resize(1);
}

void MeetingWorkload::call(const Contender& contender, int /*set*/) {
  if (job_.setting == Job::in_a_round) call(contender, Operation::allreduce);
  call(contender, job_.operation);
  if (job_.setting == Job::in_a_round) call(contender, Operation::barrier);
}

void MeetingWorkload::call(const Contender& contender, Operation operation) {
  MPI_Comm comm = world().comm;
  if (operation == Operation::allgather) {
    contender.Allgather(send_.data(), bytes_, MPI_BYTE, receive_.data(), bytes_, MPI_BYTE, comm);
  } else if (operation == Operation::allgatherv) {
    contender.Allgatherv(send_.data(), bytes_, MPI_BYTE, receive_.data(), counts_.data(), places_.data(),
                         MPI_BYTE, comm);
  } else if (operation == Operation::bcast) {
    void* buffer = root() == world().rank ? static_cast<void*>(send_.data()) : receive_.data();
    contender.Bcast(buffer, bytes_, MPI_BYTE, root(), comm);
  } else if (operation == Operation::allreduce) {
    contender.Allreduce(send_.data(), sums_.data(), static_cast<int>(sums_.size()), MPI_UINT64_T, MPI_SUM,
                        comm);
  } else {
    contender.Barrier(comm);
  }
}

void MeetingWorkload::verify(const Contender& contender, int /*set*/) const {
  if (job_.operation == Operation::bcast && root() != world().rank)
    verify_block(contender, root(), 0, receive_);
  for (int sender = 0; gathers(job_) && sender < world().ranks; ++sender)
    verify_block(contender, sender, 0, std::span(receive_).subspan(places_[sender], bytes_));
  for (std::size_t index = 0; index < sums_.size(); ++index) {
    std::uint64_t sum = 0;
    for (int sender = 0; sender < world().ranks; ++sender) sum += word(sender, index);
    if (sums_[index] != sum)
      throw Error(formatted("{} gave rank {} a wrong sum", contender.name, world().rank));
  }
}

}  // namespace carpool::bench
