#include "tests/process/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

namespace weir::test {
namespace {

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

real::Descriptor create(const std::string& path) {
  return real::Descriptor(
      checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), "open"));
}

}  // namespace

bool eventually(const std::function<bool()>& done, std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

Child::Child(Words command, Words environment) {
  // A socket, because writing to one can be told not to raise SIGPIPE.
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  input_ = real::Descriptor(ends[0]);
  const real::Descriptor in(ends[1]);
  const real::Descriptor out = create(home_ / "stdout");
  const real::Descriptor err = create(home_ / "stderr");
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no test changes its environment.
  if (const char* options = std::getenv("TSAN_OPTIONS")) {
    environment.push_back(std::string("TSAN_OPTIONS=") + options);
  }
  const std::vector<char*> arguments = pointers_to(command);
  const std::vector<char*> variables = pointers_to(environment);

  pid_ = checked(::fork(), "fork");
  if (pid_ != 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(in.get(), STDIN_FILENO);
  ::dup2(out.get(), STDOUT_FILENO);
  ::dup2(err.get(), STDERR_FILENO);
  if (::chdir(home_.path().c_str()) == 0) {
    ::execvpe(arguments[0], arguments.data(), variables.data());
  }
  ::_exit(127);
}

Child::~Child() {
  if (!running()) return;
  ::kill(pid_, SIGKILL);
  real::uninterrupted([this] { return ::waitpid(pid_, nullptr, 0); });
}

void Child::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = real::uninterrupted(
        [&] { return ::send(input_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); });
    if (sent < 0) return;
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
}

void Child::signal(int number) {
  if (running()) checked(::kill(pid_, number), "kill");
}

int Child::wait(std::chrono::seconds patience) {
  input_ = {};
  if (!eventually([this] { return !running(); }, patience)) {
    throw std::runtime_error("a process did not end:\n" + err());
  }
  return *status_;
}

bool Child::running() {
  if (int raw = 0; !status_ && ::waitpid(pid_, &raw, WNOHANG) == pid_) {
    status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
  }
  return !status_;
}

void Child::await(std::string_view text) {
  const auto seen = [&] { return (out() + err()).find(text) != std::string::npos; };
  if (eventually([&] { return seen() || !running(); }) && seen()) return;
  throw std::runtime_error("a process " +
                           (status_ ? "ended with status " + std::to_string(*status_) : "ran on") +
                           " without writing '" + std::string(text) + "':\n" + out() + err());
}

}  // namespace weir::test
