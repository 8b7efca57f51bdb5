#include "common/sys/segment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "common/error.h"
#include "common/format.h"
#include "common/sys/identity.h"

namespace carpool {
namespace {

// The MPI maps its own shared memory without reserving it, and would die of SIGBUS if we took the rest.
constexpr std::size_t kLeftForOthers = 256 * kMiB;

bool leaves_room_for_others(const CheckedDescriptor& file, std::size_t bytes) {
  struct statvfs space {};
  if (fstatvfs(file.get(), &space) != 0) return false;
  const std::size_t size = space.f_blocks * space.f_frsize;
  const bool unlimited = size == 0;
  return unlimited || space.f_bavail * space.f_frsize >= bytes + std::min(size / 2, kLeftForOthers);
}

CheckedDescriptor open_through_proc(const SegmentName& name) {
  const std::string path = formatted("/proc/{}/fd/{}", name.process, name.descriptor);
  // The program may have put a file of its own at that number, and merely opening a pipe or a device has
  // effects.
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 &&
      (!S_ISREG(status.st_mode) || static_cast<std::size_t>(status.st_size) != name.bytes))
    throw Error(formatted("{} is not the neighbour's segment", path));
  CheckedDescriptor file(path.c_str(), O_RDWR);
  if (!file) throw Error(formatted("cannot open {}: {}", path, describe_errno()));
  return file;
}

}  // namespace

Segment::Segment(const std::string& directory, std::size_t bytes) {
  if (!within_file_size_limit(bytes))
    throw Error("the limit on file size (ulimit -f) is below the arena's size");
  own_file_ = CheckedDescriptor(directory.c_str(), O_TMPFILE | O_RDWR | O_EXCL, S_IRUSR | S_IWUSR);
  if (!own_file_ || ftruncate(own_file_.get(), static_cast<off_t>(bytes)) != 0) {
    throw Error(formatted("cannot make a file in {}: {}", directory, describe_errno()));
  }
  name_ = {random_key(), bytes, namespace_key(), getpid(), own_file_.get()};
  if (!reserve(0, sizeof(SegmentHeader))) throw Error(formatted("{} is too full", directory));
  map(own_file_);
  new (at(0)) SegmentHeader{name_.key, reinterpret_cast<std::uintptr_t>(&header().key), own_cpu_share()};
}

Segment::Segment(const SegmentName& neighbour) : Segment(neighbour, open_through_proc(neighbour)) {}

Segment::Segment(const SegmentName& neighbour, const CheckedDescriptor& file) : name_(neighbour) {
  std::uint64_t key = 0;
  if (pread(file.get(), &key, sizeof key, offsetof(SegmentHeader, key)) != sizeof key || key != name_.key)
    throw Error("that file is not the neighbour's segment");
  map(file);
}

void Segment::map(const CheckedDescriptor& file) {
  void* start = mmap(nullptr, name_.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) throw Error(formatted("cannot map shared memory: {}", describe_errno()));
  mapping_ = {static_cast<std::byte*>(start), Unmap{name_.bytes}};
  // A child has no use for the arena, and a core dump would touch every unbacked page.
  madvise(start, name_.bytes, MADV_DONTFORK);
  madvise(start, name_.bytes, MADV_DONTDUMP);
}

void Segment::Unmap::operator()(std::byte* start) const { munmap(start, bytes); }

bool Segment::reserve(std::size_t offset, std::size_t bytes) const {
  if (!leaves_room_for_others(own_file_, bytes)) return false;
  int error = EINTR;
  while (error == EINTR) {
    error = posix_fallocate(own_file_.get(), static_cast<off_t>(offset), static_cast<off_t>(bytes));
  }
  return error == 0;
}

const Segment& Segments::create(const std::string& directory, std::size_t bytes) {
  auto segment = std::make_unique<Segment>(directory, bytes);
  const std::uint64_t key = segment->name().key;
  own_ = segment.get();
  const std::lock_guard lock(mutex_);
  return *(by_key_[key] = std::move(segment));
}

const Segment& Segments::attach(const SegmentName& name, const CheckedDescriptor* file) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Segment>& segment = by_key_[name.key];
  if (!segment)
    segment = file != nullptr ? std::make_unique<Segment>(name, *file) : std::make_unique<Segment>(name);
  return *segment;
}

void Segments::let_go_in_child() {
  if (Segment* own = own_.exchange(nullptr)) own->close_file();
}

}  // namespace carpool
