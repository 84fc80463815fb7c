#include "cli/output/outlet.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <thread>
#include <utility>

#include "real/posix.h"

namespace weir::cli {
namespace {

constexpr Duration kFirstLookAgain = std::chrono::microseconds(20);
constexpr Duration kLastLookAgain = std::chrono::milliseconds(10);

tl::unexpected<Error> output_failure(int cause) {
  return fail(real::file_error(cause, "write to", "standard output"));
}

/// Zero if the output is no socket.
int output_socket_option(int name) {
  int value = 0;
  socklen_t size = sizeof value;
  ::getsockopt(STDOUT_FILENO, SOL_SOCKET, name, &value, &size);
  return value;
}

std::size_t unread_output(unsigned long request) {
  int bytes = 0;
  ::ioctl(STDOUT_FILENO, request, &bytes);
  return static_cast<std::size_t>(bytes);
}

/// Waits until the output has room or its reader has gone. Returns the events that `poll` found.
int await_output(Duration patience) {
  pollfd output{STDOUT_FILENO, POLLOUT, 0};
  ::poll(&output, 1,
         static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(patience).count()));
  return output.revents;
}

}  // namespace

Outlet::Outlet() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  struct stat output{};
  ::fstat(STDOUT_FILENO, &output);
  if (output_socket_option(SO_DOMAIN) == AF_UNIX) kind_ = Kind::socket;
  if (!S_ISFIFO(output.st_mode)) return;
  kind_ = Kind::pipe;
  // A pipe of one page has room only when it is empty, so `poll` can wait for just that.
  const int capacity = ::fcntl(STDOUT_FILENO, F_GETPIPE_SZ);
  if (::fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_BUF) >= 0) former_capacity_ = capacity;
}

Outlet::~Outlet() {
  if (former_capacity_ > PIPE_BUF) ::fcntl(STDOUT_FILENO, F_SETPIPE_SZ, former_capacity_);
}

void Outlet::begin(std::string text) {
  text_ = std::move(text);
  written_ = 0;
}

Result<void> Outlet::write_some() {
  // A pipe with room takes this many bytes, so the write does not block.
  const std::size_t size =
      std::min<std::size_t>(text_.size() - written_, is_pipe() ? PIPE_BUF : SSIZE_MAX);
  const ssize_t done =
      real::uninterrupted([&] { return ::write(STDOUT_FILENO, text_.data() + written_, size); });
  if (done < 0 && errno != EAGAIN) return output_failure(errno);
  if (done > 0) written_ += static_cast<std::size_t>(done);
  return {};
}

Result<bool> Outlet::drained() const {
  if (kind_ == Kind::file) return true;
  // Checked first, since a reader may take the rest and exit between the two checks.
  const bool gone = (await_output(Duration()) & (POLLERR | POLLHUP)) != 0;
  if (unread_output(kind_ == Kind::pipe ? FIONREAD : SIOCOUTQ) > 0) {
    return gone ? Result<bool>(output_failure(EPIPE)) : false;
  }
  // A socket is also emptied when its reader closes it, but then it has an error.
  const int cause = output_socket_option(SO_ERROR);
  return cause != 0 ? Result<bool>(output_failure(cause)) : true;
}

Result<bool> Outlet::arrives_within(Duration patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  const auto left = [deadline] {
    return std::max(std::chrono::ceil<Duration>(deadline - std::chrono::steady_clock::now()),
                    Duration());
  };
  while (!all_written()) {
    if (await_output(left()) == 0) return false;
    if (Result<void> done = write_some(); !done) return fail(done.error());
    if (!all_written() && left() == Duration()) return false;
  }
  for (Duration pause = kFirstLookAgain;; pause = std::min(2 * pause, kLastLookAgain)) {
    if (is_pipe()) await_output(left());
    if (Result<bool> all = drained(); !all || *all || left() == Duration()) return all;
    // A socket has room before it is empty, and no event reports that it is empty, so poll.
    std::this_thread::sleep_for(pause);
  }
}

std::size_t Outlet::taken() const {
  return kind_ == Kind::pipe ? written_ - std::min(written_, unread_output(FIONREAD)) : written_;
}

}  // namespace weir::cli
