#include "core/wire/connection.h"

#include <fmt/core.h>

#include <utility>

#include "core/wire/protocol.h"

namespace weir::wire {
namespace {

/// An idle connection keeps no larger buffer.
constexpr std::size_t kKeptInputBytes = std::size_t{16} << 10U;

}  // namespace

Connection::Connection(Environment environment, std::unique_ptr<Socket> socket, Events events)
    : clock_(environment.clock),
      socket_(std::move(socket)),
      events_(std::move(events)),
      frame_limit_(kMaxHandshakeBytes),
      last_heard_(clock_.now()),
      last_sent_(last_heard_),
      flush_(environment.tasks, [this] { flush(); }),
      resume_(environment.tasks, [this] { deliver_frames(); }) {
  socket_->start(*this);
}

void Connection::pause(bool paused) {
  if (paused == paused_) return;
  paused_ = paused;
  socket_->pause_reading(paused);
  if (paused) return;
  last_heard_ = clock_.now();  // The silence was ours.
  resume_.request();
}

void Connection::ignore_input() {
  ignoring_ = true;
  pause(false);
}

void Connection::on_bytes(std::string_view bytes) {
  if (ignoring_) return;
  last_heard_ = clock_.now();
  input_.append(bytes);
  deliver_frames();
}

void Connection::deliver_frames() {
  const std::weak_ptr<void> alive = lifetime_.watch();
  const auto reject = [this](ErrorCode code, std::string reason) {
    ignore_input();
    input_ = std::string();
    const auto bad_frame = events_.bad_frame;
    bad_frame(Error{code, std::move(reason)});
  };
  std::size_t used = 0;
  while (!paused_ && !ignoring_ && input_.size() - used >= kFrameHeaderBytes) {
    const std::string_view rest = std::string_view(input_).substr(used);
    const std::size_t size = frame_size(rest);
    if (size - kFrameHeaderBytes > frame_limit_) {
      return reject(ErrorCode::too_large,
                    fmt::format("a frame of {} bytes is over the limit of {} bytes, or this is not "
                                "Weir's protocol",
                                size - kFrameHeaderBytes, frame_limit_));
    }
    if (size > rest.size()) break;
    if (!frame_intact(rest.substr(0, size))) {
      return reject(ErrorCode::protocol, "a frame fails its checksum");
    }
    used += size;
    events_.frame(Bytes(std::string(rest.substr(kFrameHeaderBytes, size - kFrameHeaderBytes))));
    if (alive.expired()) return;
  }
  input_.erase(0, used);
  if (input_.empty() && input_.capacity() > kKeptInputBytes) input_.shrink_to_fit();
}

void Connection::flush() {
  socket_->write(Bytes(std::exchange(output_, {})));
  if (socket_->unsent() == 0) on_drained();
}

void Connection::on_drained() {
  if (events_.drained) events_.drained();
}

void Connection::on_closed(Error why) {
  const auto closed = events_.closed;
  closed(why);
}

}  // namespace weir::wire
