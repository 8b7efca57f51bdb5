#include "common/profile_format/node_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/error.h"

namespace carpool {
namespace {

// Those that exist stay as they are. Other nodes make the same ones meanwhile.
void make_private_directories(const std::filesystem::path& directory) {
  std::filesystem::path part;
  for (const std::filesystem::path& name : directory) {
    part /= name;
    if (access(part.c_str(), F_OK) != 0 && mkdir(part.c_str(), S_IRWXU) != 0 && errno != EEXIST)
      throw Error(describe_errno());
  }
}

}  // namespace

NodeFile::NodeFile(const std::filesystem::path& path, int flags)
    : file_(path.c_str(), O_WRONLY | flags, S_IRUSR | S_IWUSR) {
  if (!file_) throw Error(describe_errno());
}

NodeFile NodeFile::create(const std::filesystem::path& path, int node_size, SlotLabel label,
                          const RankMap& rank_map) {
  const std::size_t bytes = slot_offset(node_size, 0);
  if (!within_file_size_limit(bytes)) throw Error("the limit on the size of files (ulimit -f) is too low");

  make_private_directories(path.parent_path());
  NodeFile file(path, O_CREAT | O_EXCL);
  try {
    const int descriptor = file.file_.get();
    const bool is_sized = fallocate(descriptor, 0, 0, static_cast<off_t>(bytes)) == 0 ||
                          (errno == EOPNOTSUPP && ftruncate(descriptor, static_cast<off_t>(bytes)) == 0);
    if (!is_sized) throw Error(describe_errno());
    label.rank = kRankMapSlot;
    file.write_at(0, encode_slot(label, rank_map));
  } catch (const Error&) {
    unlink(path.c_str());
    throw;
  }
  return file;
}

void NodeFile::write(int local_rank, const SlotLabel& label, const RankRecord& record) const {
  write_at(slot_offset(local_rank, label.sequence), encode_slot(label, record));
}

void NodeFile::write_at(std::size_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = file_.write_at(offset, bytes);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) throw Error(describe_errno());
    bytes.remove_prefix(written);
    offset += written;
  }
}

}  // namespace carpool
