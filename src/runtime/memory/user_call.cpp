#include "runtime/memory/user_call.h"

namespace carpool::runtime {

using Use = UserBuffer::Use;

void UserCall::open_staged(const DeviceAccess* devices, const Copier& copier, bool is_verified) {
  try {
    if (!args.in_place) args.send = send.stage(buffers_overlap ? Use::copy : Use::read, devices, copier);
    args.receive = receive.stage(is_verified ? Use::copy : Use::write, devices, copier);
    if (args.in_place) args.send = args.receive;
    is_staged_ = true;
  } catch (const std::exception&) {
    discard();
    throw;
  }
}

void UserCall::unstage() {
  send.unstage();
  result_ = receive.unstage();
  is_staged_ = false;
}

void UserCall::discard() {
  send.discard();
  receive.discard();
  is_staged_ = false;
}

std::optional<PackedCopy::Difference> UserCall::verify(const DeviceAccess* devices, const Copier& copier) {
  const std::unique_ptr<PackedCopy> ours = std::move(result_);
  receive.stage(Use::copy, devices, copier);
  return ours->difference_from(*receive.unstage());
}

}  // namespace carpool::runtime
