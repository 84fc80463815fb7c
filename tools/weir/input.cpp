#include "tools/weir/input.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include <array>

#include "real/posix.h"
#include "tools/weir/units.h"

namespace weir::cli {
namespace {

/// No node can be set to take a larger message.
constexpr std::size_t kMaxPayloadBytes = std::size_t{64} << 20U;
constexpr int kStopCheckMilliseconds = 100;

/// Adds to the start of a payload. False at the end of the input.
Result<bool> read_more(int descriptor, const std::string& source, std::string& payload,
                       std::size_t max_bytes) {
  if (payload.size() > max_bytes) {
    return fail(ErrorCode::too_large, fmt::format("the input from {} is past the limit of {}",
                                                  source, format_size(max_bytes)));
  }
  std::array<char, std::size_t{64} << 10U> chunk;
  const ssize_t size =
      real::uninterrupted([&] { return ::read(descriptor, chunk.data(), chunk.size()); });
  if (size < 0) return fail(real::file_error(errno, "read", source));
  payload.append(chunk.data(), static_cast<std::size_t>(size));
  return size > 0;
}

}  // namespace

Result<std::string> read_payload(const std::string& path) {
  return read_input(path, kMaxPayloadBytes);
}

Result<std::string> read_input(const std::string& path, std::size_t max_bytes) {
  const std::string source = path == "-" ? "standard input" : path;
  const real::Descriptor file(path == "-" ? ::dup(STDIN_FILENO)
                                          : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return fail(real::file_error(errno, "open", source));
  std::string payload;
  while (true) {
    const Result<bool> more = read_more(file.get(), source, payload, max_bytes);
    if (!more) return fail(more.error());
    if (!*more) return payload;
  }
}

Result<std::optional<std::string>> LineReader::next(const std::atomic<bool>& stop) {
  for (std::size_t searched = taken_; !stop;) {
    if (const std::size_t end = buffer_.find('\n', searched); end != std::string::npos) {
      const std::size_t start = std::exchange(taken_, end + 1);
      return buffer_.substr(start, end - start);
    }
    buffer_.erase(0, std::exchange(taken_, 0));
    searched = buffer_.size();
    if (ended_) {
      if (buffer_.empty()) break;
      return std::exchange(buffer_, {});
    }
    pollfd input{STDIN_FILENO, POLLIN, 0};
    if (::poll(&input, 1, kStopCheckMilliseconds) == 0) continue;
    const Result<bool> more = read_more(STDIN_FILENO, "standard input", buffer_, kMaxPayloadBytes);
    if (!more) return fail(more.error());
    ended_ = !*more;
  }
  return std::nullopt;
}

}  // namespace weir::cli
