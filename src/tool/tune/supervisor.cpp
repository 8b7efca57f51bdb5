#include "tool/tune/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <cmath>
#include <cstring>
#include <sstream>

#include "common/error.h"
#include "common/format.h"
#include "common/sys/small_file.h"
#include "common/units.h"
#include "tool/readers/tokenizer.h"

namespace carpool::tool {
namespace {

// A launcher needs SIGTERM, and this long, to end its ranks on other hosts. Open MPI takes up to 2 s.
constexpr double kSecondsToEndRanks = 3;
// A process that SIGKILL has not ended by then is stuck in the kernel, and waiting will not help.
constexpr double kSecondsToDie = 5;
// Enough for a time that is printed well before the end.
constexpr std::size_t kKeptOutput = 16 * kMiB;

struct RunReport {
  double seconds = 0;
  int status = 0;
  bool was_ended = true;
};

sigset_t set_of_signals(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  return set;
}

int await_signal(std::initializer_list<int> numbers, double seconds) {
  constexpr double kLongestWait = 1e9;
  const sigset_t set = set_of_signals(numbers);
  double whole = 0;
  const double fraction = std::modf(std::clamp(seconds, 0.0, kLongestWait), &whole);
  const timespec limit{static_cast<time_t>(whole), static_cast<long>(fraction * 1e9)};
  return sigtimedwait(&set, nullptr, &limit);
}

void signal_descendants(int number) {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    if (!starts_with_digit(entry->path().filename().native())) continue;
    const std::string status = read_small_file(entry->path() / "stat");
    // The name, in brackets, may hold anything.
    std::istringstream fields(status.substr(status.rfind(')') + 1));
    char state = 0;
    if (pid_t parent = 0; fields >> state >> parent) children.emplace(parent, std::stoi(status));
  }
  for (std::vector<pid_t> parents{getpid()}; !parents.empty();) {
    const auto [first, last] = children.equal_range(parents.back());
    parents.pop_back();
    for (auto child = first; child != last; ++child) {
      kill(child->second, number);
      parents.push_back(child->second);
    }
    children.erase(first, last);
  }
}

bool all_end_within(double seconds) {
  const double deadline = steady_seconds() + seconds;
  while (true) {
    const pid_t ended = waitpid(-1, nullptr, WNOHANG);
    if (ended < 0) return true;
    if (steady_seconds() >= deadline) return false;
    if (ended == 0) await_signal({SIGCHLD}, deadline - steady_seconds());
  }
}

void end_descendants() {
  if (all_end_within(0)) return;
  signal_descendants(SIGTERM);
  if (all_end_within(kSecondsToEndRanks)) return;
  // Again and again, since a process may fork between our look and our signal.
  const double deadline = steady_seconds() + kSecondsToDie;
  do {
    signal_descendants(SIGKILL);
  } while (!all_end_within(0.1) && steady_seconds() < deadline);
}

[[noreturn]] void become_command(Invocation invocation, int input, int output, int errors) {
  // A group of its own, so that a script's `kill 0` spares the supervisor.
  setpgid(0, 0);
  const sigset_t none = set_of_signals({});
  sigprocmask(SIG_SETMASK, &none, nullptr);
  dup2(input >= 0 ? input : open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);
  for (const auto& [name, value] : invocation.environment) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> arguments(invocation.args.size() + 1);
  for (std::size_t at = 0; at < invocation.args.size(); ++at) arguments[at] = invocation.args[at].data();
  execvp(arguments.front(), arguments.data());
  std::fputs(formatted("cannot run {}: {}\n", invocation.args.front(), describe_errno()).c_str(), stderr);
  _exit(127);
}

RunReport await_command(pid_t command, double start, double limit_seconds) {
  while (true) {
    int status = 0;
    const pid_t ended = waitpid(-1, &status, WNOHANG);
    const double seconds = steady_seconds() - start;
    if (ended == command) return {seconds, status, false};
    if (seconds >= limit_seconds) return {seconds};
    if (ended <= 0 && await_signal({SIGCHLD, SIGTERM}, limit_seconds - seconds) == SIGTERM)
      return {steady_seconds() - start};
  }
}

// SIGTERM ends the run early. The kernel sends it too, if the tool is killed outright.
[[noreturn]] void supervise(const Invocation& invocation, double limit_seconds,
                            std::array<int, 4> descriptors, pid_t tool) {
  const auto [input, output, errors, reports] = descriptors;
  const sigset_t awaited = set_of_signals({SIGCHLD, SIGTERM, SIGPIPE});
  sigprocmask(SIG_BLOCK, &awaited, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  setsid();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  const double start = steady_seconds();
  const pid_t command = getppid() == tool ? fork() : -1;
  if (command < 0) _exit(1);
  if (command == 0) become_command(invocation, input, output, errors);
  const RunReport report = await_command(command, start, limit_seconds);
  end_descendants();
  _exit(write(reports, &report, sizeof report) > 0 ? 0 : 1);
}

std::array<FileDescriptor, 2> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("cannot make a pipe: " + describe_errno());
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

bool append_output(int descriptor, std::string& output) {
  std::array<char, 64 * kKiB> piece;
  const ssize_t length = read(descriptor, piece.data(), piece.size());
  if (length <= 0) return false;
  output.append(piece.data(), static_cast<std::size_t>(length));
  if (output.size() > 2 * kKeptOutput) output.erase(0, output.size() - kKeptOutput);
  return true;
}

std::string failure_in(int status) {
  if (WIFSIGNALED(status)) return formatted("signal {}, {}", WTERMSIG(status), strsignal(WTERMSIG(status)));
  return WEXITSTATUS(status) == 0 ? "" : formatted("exit status {}", WEXITSTATUS(status));
}

// Under ssh and in CI, standard input is a pipe that stays open and empty.
constexpr int kMillisecondsToFirstInput = 1'000;
constexpr int kMillisecondsToMoreInput = 30'000;
// It is kept in memory.
constexpr std::size_t kMostInput = 256 * kMiB;

bool has_input_within(int milliseconds) {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, milliseconds) > 0;
}

FileDescriptor copy_of_input() {
  FileDescriptor copy(memfd_create("input", MFD_CLOEXEC));
  std::array<char, 64 * kKiB> piece;
  for (std::size_t total = 0; total <= kMostInput && has_input_within(kMillisecondsToMoreInput);) {
    const ssize_t length = read(STDIN_FILENO, piece.data(), piece.size());
    if (length <= 0) return copy;
    if (write(copy.get(), piece.data(), length) != length)
      throw Error("cannot keep the standard input: " + describe_errno());
    total += length;
  }
  throw Error("every run needs the same standard input, but this pipe does not end; redirect it from a file");
}

}  // namespace

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

HeldSignals::HeldSignals() {
  sigset_t held = set_of_signals({});
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE}) {
    // One that is ignored, as under nohup, stays so.
    struct sigaction action {};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(&held, number);
  }
  sigprocmask(SIG_BLOCK, &held, &before_);
  arrivals_ = FileDescriptor(signalfd(-1, &held, SFD_CLOEXEC));
}

// The signal was never read, so it now ends the process as its sender meant it to.
HeldSignals::~HeldSignals() { sigprocmask(SIG_SETMASK, &before_, nullptr); }

bool HeldSignals::has_arrived() const {
  pollfd arrival{descriptor(), POLLIN, 0};
  return poll(&arrival, 1, 0) > 0;
}

Execution execute(const Invocation& invocation, double limit_seconds, int input, const HeldSignals& signals) {
  auto [output, output_end] = make_pipe();
  auto [errors, errors_end] = make_pipe();
  auto [reports, report_end] = make_pipe();
  const pid_t tool = getpid();
  const pid_t supervisor = fork();
  if (supervisor < 0) throw Error("cannot start a process: " + describe_errno());
  if (supervisor == 0)
    supervise(invocation, limit_seconds, {input, output_end.get(), errors_end.get(), report_end.get()}, tool);
  report_end = FileDescriptor();

  Execution execution;
  std::array<pollfd, 4> events{{{output.get(), POLLIN, 0},
                                {errors.get(), POLLIN, 0},
                                {reports.get(), POLLIN, 0},
                                {signals.descriptor(), POLLIN, 0}}};
  auto& [printed, complained, reported, signalled] = events;
  while (reported.revents == 0) {
    if (poll(events.data(), events.size(), -1) <= 0) continue;
    if (printed.revents != 0) append_output(output.get(), execution.output);
    if (complained.revents != 0) append_output(errors.get(), execution.errors);
    if (signalled.revents != 0) {
      kill(supervisor, SIGTERM);
      signalled.fd = -1;
    }
  }
  RunReport report;
  const bool has_report = read(reports.get(), &report, sizeof report) == sizeof report;
  waitpid(supervisor, nullptr, 0);
  while (poll(&printed, 1, 0) > 0 && append_output(output.get(), execution.output)) continue;
  while (poll(&complained, 1, 0) > 0 && append_output(errors.get(), execution.errors)) continue;
  execution.seconds = report.seconds;
  execution.was_ended = has_report && report.was_ended;
  execution.failure = !has_report        ? "its supervisor died"
                      : report.was_ended ? "ended"
                                         : failure_in(report.status);
  return execution;
}

ReplayedInput::ReplayedInput() {
  struct stat status {};
  if (fstat(STDIN_FILENO, &status) != 0 || S_ISCHR(status.st_mode)) return;
  if (S_ISREG(status.st_mode)) {
    file_ = FileDescriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    start_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
  } else if (has_input_within(kMillisecondsToFirstInput)) {
    file_ = copy_of_input();
  } else {
    warn("standard input is silent, so the runs get none");
  }
}

int ReplayedInput::rewound() const {
  if (file_) lseek(file_.get(), start_, SEEK_SET);
  return file_.get();
}

}  // namespace carpool::tool
