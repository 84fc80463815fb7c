#include "tools/weir/job.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <string_view>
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

/// This process's environment with `added` over it. It points into `added`.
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

/// Runs between fork and exec, where nothing may allocate or lock.
[[noreturn]] void become_shell(const char* command, int input, const char* const* environment,
                               const sigset_t& mask) {
  for (const int number : {SIGINT, SIGTERM, SIGPIPE, SIGXFSZ}) std::signal(number, SIG_DFL);
  ::sigprocmask(SIG_SETMASK, &mask, nullptr);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  ::dup2(input, STDIN_FILENO);
  // An inherited connection would outlive this process, and so would its leases.
  ::closefrom(STDERR_FILENO + 1);
  ::execle("/bin/sh", "sh", "-c", command, nullptr, environment);
  ::_exit(127);
}

/// Leaves the process unreaped, so that its id cannot pass to another while it may be signalled.
Result<void> await_shell(pid_t shell) {
  siginfo_t end{};
  if (real::uninterrupted([&] { return ::waitid(P_PID, shell, &end, WEXITED | WNOWAIT); }) < 0) {
    return fail(real::file_error(errno, "wait for", "the command"));
  }
  if (end.si_code == CLD_EXITED && end.si_status == 0) return {};
  return fail(ErrorCode::aborted,
              fmt::format("the command {} {}",
                          end.si_code == CLD_EXITED ? "exited with status" : "was ended by signal",
                          end.si_status));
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

  // Ignored, as a parent may leave it, it would have the kernel discard the exit status.
  std::signal(SIGCHLD, SIG_DFL);
  // Blocked, so that no signal meant for the command meets this process's handlers in the child.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t shell = ::fork();
  if (shell == 0) become_shell(command.c_str(), input->get(), environment.data(), before);
  const int cause = errno;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (shell < 0) return fail(real::file_error(cause, "start", "the command"));
  return std::make_unique<Job>(shell);
}

Job::Job(pid_t shell)
    : shell_(shell), outcome_(std::async(std::launch::async, await_shell, shell)) {}

Job::~Job() {
  outcome_.wait();
  ::waitpid(shell_, nullptr, 0);
}

bool Job::ends_within(Duration time) const {
  return outcome_.wait_for(time) == std::future_status::ready;
}

void Job::terminate() const { ::kill(shell_, SIGTERM); }

}  // namespace weir::cli
