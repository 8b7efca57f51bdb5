/* Preloaded to make the host hostile to libcarpool.so alone, since the MPI would fail first.
 * FAULT is one of: full, full-later, denied, denied-later, short-reads, slow-reads, wrong-reads, unreachable.
 * Only slow-sends affects the MPI, where it uses TCP. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static int is_chosen(const char* fault) {
  const char* chosen = getenv("FAULT");
  return chosen && strcmp(chosen, fault) == 0;
}

static int affects(const char* fault, const void* caller) {
  Dl_info object;
  return is_chosen(fault) && dladdr(caller, &object) && strstr(object.dli_fname, "libcarpool");
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones */
int posix_fallocate(int file, off_t offset, off_t bytes) {
  const void* caller = __builtin_return_address(0);
  const off_t start_of_bulk = 4 << 20;
  if (affects("full", caller) || (offset >= start_of_bulk && affects("full-later", caller))) return ENOSPC;
  return fallocate(file, 0, offset, bytes) == 0 ? 0 : errno;
}

/* The first thing that Carpool does with a neighbour's segment. */
ssize_t pread(int file, void* buffer, size_t bytes, off_t offset) {
  if (!affects("unreachable", __builtin_return_address(0)))
    return syscall(SYS_pread64, file, buffer, bytes, offset);
  errno = EACCES;
  return -1;
}

ssize_t process_vm_readv(pid_t process, const struct iovec* local, unsigned long locals,
                         const struct iovec* remote, unsigned long remotes, unsigned long flags) {
  const void* caller = __builtin_return_address(0);
  const int is_probe = local->iov_len <= 8;
  if (affects("denied", caller) || (!is_probe && affects("denied-later", caller))) {
    errno = EPERM;
    return -1;
  }
  if (affects("slow-reads", caller)) usleep(20000);
  const struct iovec start = {local->iov_base, local->iov_len / 2 + 1};
  const ssize_t result =
      syscall(SYS_process_vm_readv, process, affects("short-reads", caller) ? &start : local, locals, remote,
              remotes, flags);
  if (!is_probe && affects("wrong-reads", caller)) ((char*)local->iov_base)[5] ^= 1;
  return result;
}

ssize_t writev(int file, const struct iovec* parts, int count) {
  if (is_chosen("slow-sends")) usleep(5000);
  return syscall(SYS_writev, file, parts, count);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
