#include "core/wire/connection.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/wire/protocol.h"

namespace weir::wire {

Connection::Connection(Environment environment, std::unique_ptr<Socket> socket, Events events)
    : clock_(environment.clock),
      socket_(std::move(socket)),
      events_(std::move(events)),
      frame_limit_(kMaxHandshakeBytes),
      last_heard_(clock_.now()),
      last_sent_(last_heard_),
      flush_(environment.tasks, [this] { flush(); }),
      resume_(environment.tasks, [this] { deliver_frames({}); }) {
  socket_->start(*this);
}

void Connection::pause(bool paused) {
  if (paused == paused_) return;
  paused_ = paused;
  socket_->pause_reading(paused);
  if (paused) return;
  last_heard_ = clock_.now();  // The pause caused the silence.
  resume_.request();
}

void Connection::ignore_input() {
  ignoring_ = true;
  std::string().swap(input_);
  pause(false);
}

void Connection::on_bytes(std::string_view bytes) {
  if (ignoring_) return;
  last_heard_ = clock_.now();
  deliver_frames(bytes);
}

bool Connection::gather(std::string& begun, std::string_view& arrived) const {
  // A frame's header alone must not claim much memory, but each step costs a copy.
  constexpr std::size_t kGrowth = 4;
  if (paused_ || ignoring_ || begun.size() < kFrameHeaderBytes) return false;
  const std::size_t size = frame_size(begun);
  if (size <= begun.size() || size - kFrameHeaderBytes > frame_limit_) return false;
  const std::size_t taken = std::min(size - begun.size(), arrived.size());
  if (begun.size() + taken > begun.capacity()) {
    const std::size_t step = kGrowth * (begun.size() + taken);
    std::string larger;
    larger.reserve(kGrowth * step >= size ? size : step);
    begun = std::move(larger.append(begun));
  }
  begun.append(arrived.substr(0, taken));
  arrived.remove_prefix(taken);
  return begun.size() == size;
}

void Connection::deliver_frames(std::string_view arrived) {
  const std::weak_ptr<void> alive = lifetime_.watch();
  const auto reject = [this](ErrorCode code, std::string reason) {
    ignore_input();
    const auto bad_frame = events_.bad_frame;
    bad_frame(Error{code, std::move(reason)});
  };
  // Returns whether to go on.
  const auto deliver = [&](const Bytes& frame) {
    if (!frame_intact(frame.view())) {
      reject(ErrorCode::protocol, "a frame fails its checksum");
      return false;
    }
    events_.frame(frame.slice(kFrameHeaderBytes));
    return !alive.expired();
  };
  // Whole frames are read where they arrived, so an idle connection holds no input.
  std::string joined = std::exchange(input_, {});
  const std::size_t before = joined.size();
  if (gather(joined, arrived) && !deliver(Bytes(std::exchange(joined, {})))) return;
  std::string_view rest = joined.empty() ? arrived : std::string_view(joined.append(arrived));
  while (!paused_ && !ignoring_ && rest.size() >= kFrameHeaderBytes) {
    const std::size_t size = frame_size(rest);
    if (size - kFrameHeaderBytes > frame_limit_) {
      return reject(ErrorCode::too_large,
                    fmt::format("a frame of {} bytes is over the limit of {} bytes, or this is not "
                                "Weir's protocol",
                                size - kFrameHeaderBytes, frame_limit_));
    }
    if (size > rest.size()) break;
    if (!deliver(Bytes::copy_of(rest.substr(0, size)))) return;
    rest.remove_prefix(size);
  }
  if (!ignoring_ && !rest.empty()) {
    input_ = rest.data() == joined.data() ? std::move(joined) : std::string(rest);
  }
  if (input_.size() == before || !events_.held) return;
  const auto held = events_.held;  // It may destroy the connection.
  held();
}

void Connection::flush() {
  // A small buffer is kept for the next frames.
  constexpr std::size_t kMostKept = 512;
  Bytes bytes =
      output_.capacity() > kMostKept ? Bytes(std::exchange(output_, {})) : Bytes::copy_of(output_);
  output_.clear();
  socket_->write(std::move(bytes));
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
