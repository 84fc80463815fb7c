#include "cli/commands/queues/job.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "real/posix.h"

namespace weir::cli {
namespace {

/// A file in memory. Unlike a pipe it takes any size, whether or not the command reads it.
Result<real::Descriptor> file_holding(std::string_view payload) {
  const auto failure = [] { return fail(real::file_error(errno, "store", "the command's input")); };
  real::Descriptor file(::memfd_create("payload", MFD_CLOEXEC));
  if (!file) return failure();
  for (std::size_t at = 0; at < payload.size();) {
    const ssize_t written =
        ::pwrite(file.get(), payload.data() + at, payload.size() - at, static_cast<off_t>(at));
    if (written < 0) return failure();
    at += static_cast<std::size_t>(written);
  }
  return file;
}

/// This process's environment, overridden by `added`. The result points into `added`.
std::vector<const char*> environment_with(const std::vector<std::string>& added) {
  std::vector<const char*> variables;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const auto replaces = [&](std::string_view own) {
      return std::string_view(*inherited).starts_with(own.substr(0, own.find('=') + 1));
    };
    if (std::ranges::none_of(added, replaces)) variables.push_back(*inherited);
  }
  for (const std::string& variable : added) variables.push_back(variable.c_str());
  variables.push_back(nullptr);
  return variables;
}

/// What the supervisor and the shell need. Both run after a fork and before any exec, so neither
/// may allocate or lock.
struct Launch {
  const char* command = nullptr;
  const char* const* environment = nullptr;
  int input = -1;
  int report = -1;
  pid_t worker = 0;
  /// The signal mask to give the shell. Until then all signals are blocked.
  sigset_t mask{};
};

constexpr int kReportDescriptor = STDERR_FILENO + 1;

[[noreturn]] void become_shell(const Launch& launch) {
  ::setpgid(0, 0);
  for (const int number : {SIGINT, SIGTERM, SIGPIPE, SIGXFSZ}) std::signal(number, SIG_DFL);
  ::sigprocmask(SIG_SETMASK, &launch.mask, nullptr);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  ::close(kReportDescriptor);
  ::execle("/bin/sh", "sh", "-c", launch.command, nullptr, launch.environment);
  ::_exit(127);
}

bool has_children(idtype_t among, pid_t id) {
  siginfo_t child{};
  return ::waitid(among, id, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/// Gives the shell's wait status, once the job has ended.
int see_job_out(pid_t shell) {
  sigset_t awaited;
  ::sigemptyset(&awaited);
  ::sigaddset(&awaited, SIGTERM);
  ::sigaddset(&awaited, SIGCHLD);
  std::optional<int> status;
  for (bool terminated = false, signalled = false;;) {
    if (::sigwaitinfo(&awaited, nullptr) == SIGTERM) terminated = true;
    int ending = 0;
    while (const pid_t child = std::max(::waitpid(-1, &ending, WNOHANG), 0)) {
      if (child == shell) status = ending;
    }
    if (!terminated && !status) continue;
    if (!terminated && *status == 0) return 0;
    // While a child is in the group, the group's id cannot have passed to another.
    const bool group_remains = has_children(P_PGID, shell);
    if (group_remains && !std::exchange(signalled, true)) {
      ::kill(-shell, SIGTERM);
      ::kill(-shell, SIGCONT);
    }
    // A daemon that a failed job has started must not hold up the next job.
    if (status && !(terminated ? has_children(P_ALL, 0) : group_remains)) return *status;
  }
}

[[noreturn]] void become_supervisor(const Launch& launch) {
  // In a process group of its own, the supervisor survives a signal that kills the worker's group.
  ::setpgid(0, 0);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (::getppid() != launch.worker) ::_exit(EXIT_FAILURE);
  ::dup2(launch.input, STDIN_FILENO);
  ::dup2(launch.report, kReportDescriptor);
  // An inherited connection would outlive the worker, and so would its leases.
  ::closefrom(kReportDescriptor + 1);
  const pid_t shell = ::fork();
  if (shell == 0) become_shell(launch);
  if (shell < 0) ::_exit(EXIT_FAILURE);
  // The supervisor and the shell both set the group, so that it exists whichever runs first.
  ::setpgid(shell, shell);
  const int status = see_job_out(shell);
  ::_exit(::write(kReportDescriptor, &status, sizeof status) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

Result<void> await_report(const real::Descriptor& report) {
  int status = 0;
  if (real::uninterrupted([&] { return ::read(report.get(), &status, sizeof status); }) <= 0) {
    return fail(ErrorCode::aborted,
                "the command could not be started, or its supervisor was killed");
  }
  if (status == 0) return {};
  return fail(ErrorCode::aborted,
              WIFEXITED(status)
                  ? fmt::format("the command exited with status {}", WEXITSTATUS(status))
                  : fmt::format("the command was ended by signal {}", WTERMSIG(status)));
}

}  // namespace

Result<std::unique_ptr<Job>> Job::start(const std::string& command, const Delivery& delivery) {
  const std::optional<std::string>& payload = delivery.message.payload;
  const Result<real::Descriptor> input = file_holding(payload ? *payload : std::string_view());
  if (!input) return fail(input.error());
  const std::vector<std::string> facts{"WEIR_TOPIC=" + delivery.message.topic,
                                       fmt::format("WEIR_OFFSET={}", delivery.offset.value),
                                       fmt::format("WEIR_DELIVERIES={}", delivery.deliveries)};
  const std::vector<const char*> environment = environment_with(facts);

  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) < 0)
    return fail(real::file_error(errno, "start", "the command"));
  real::Descriptor report(ends[0]);
  const real::Descriptor reporting(ends[1]);
  Launch launch{command.c_str(), environment.data(), input->get(), reporting.get(), ::getpid()};

  // A parent may have left SIGCHLD ignored, and the kernel would then discard the exit status.
  std::signal(SIGCHLD, SIG_DFL);
  // Blocks all signals, so that none meant for the command runs this process's handlers in the
  // child.
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &launch.mask);
  const pid_t supervisor = ::fork();
  if (supervisor == 0) become_supervisor(launch);
  const int cause = errno;
  ::pthread_sigmask(SIG_SETMASK, &launch.mask, nullptr);
  if (supervisor < 0) return fail(real::file_error(cause, "start", "the command"));
  return std::make_unique<Job>(supervisor, std::move(report));
}

Job::Job(pid_t supervisor, real::Descriptor report)
    : supervisor_(supervisor),
      outcome_(std::async(std::launch::async, await_report, std::move(report))) {}

Job::~Job() {
  outcome_.wait();
  // Reaps the supervisor only now, so that its id cannot be reused while it may still be signalled.
  real::uninterrupted([this] { return ::waitpid(supervisor_, nullptr, 0); });
}

bool Job::ends_within(Duration time) const {
  return outcome_.wait_for(time) == std::future_status::ready;
}

void Job::terminate() const { ::kill(supervisor_, SIGTERM); }

}  // namespace weir::cli
