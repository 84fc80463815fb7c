#include "server/terminal/input.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/base/units.h"
#include "real/posix.h"

namespace weir::server {
namespace {

/// No node can be set to take a larger message.
constexpr std::size_t kMaxPayloadBytes = std::size_t{64} << 20U;
constexpr int kStopCheckMilliseconds = 100;

tl::unexpected<Error> too_long(const std::string& source, std::size_t max_bytes) {
  return fail(ErrorCode::too_large, fmt::format("the input from {} is past the limit of {}", source,
                                                format_size(max_bytes)));
}

/// Reads more bytes onto the end of `payload`. False at the end of the input.
Result<bool> read_more(int descriptor, const std::string& source, std::string& payload,
                       std::size_t max_bytes) {
  if (payload.size() > max_bytes) return too_long(source, max_bytes);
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

Result<void> LineReader::fill() {
  const Result<bool> more = read_more(STDIN_FILENO, "standard input", buffer_, kMaxPayloadBytes);
  if (!more) return fail(more.error());
  ended_ = !*more;
  if (lines_ == 0 && has_wide_mark(buffer_)) {
    return fail(
        ErrorCode::invalid_argument,
        "standard input begins with the byte-order mark of UTF-16 or UTF-32; convert it to UTF-8");
  }
  // Where lines end in line feeds, a carriage return within one is data.
  if (ended_ && lines_ == 0 && buffer_.find('\n') == std::string::npos) ending_ = '\r';
  return {};
}

std::string LineReader::cut(std::size_t end) {
  const std::string_view line = std::string_view(buffer_).substr(taken_, end - taken_);
  taken_ = std::min(end + 1, buffer_.size());
  ++lines_;
  return std::string(bare_line(line));
}

Result<std::optional<std::string>> LineReader::next(const std::atomic<bool>& stop) {
  for (std::size_t searched = taken_; !stop;) {
    const std::size_t end = buffer_.find(ending_, ended_ ? taken_ : searched);
    if (end != std::string::npos) return cut(end);
    buffer_.erase(0, std::exchange(taken_, 0));
    searched = buffer_.size();
    if (ended_) {
      // The end-of-file mark of DOS, which `copy` still appends.
      if (buffer_.ends_with('\x1a')) buffer_.pop_back();
      if (buffer_.empty() || buffer_ == kByteOrderMark) break;
      return cut(buffer_.size());
    }
    pollfd input{STDIN_FILENO, POLLIN, 0};
    if (::poll(&input, 1, kStopCheckMilliseconds) == 0) continue;
    if (Result<void> filled = fill(); !filled) return fail(filled.error());
  }
  return std::nullopt;
}

}  // namespace weir::server
