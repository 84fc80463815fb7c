#include "core/frontends/channel.h"

#include <utility>

#include "core/frontends/port.h"

namespace weir::frontends {
namespace {

/// How long a closed channel may take to send its remaining output.
constexpr Duration kLastWordsTime = std::chrono::milliseconds(500);

}  // namespace

Channel::Channel(Port& port, std::uint64_t number, Environment environment,
                 std::unique_ptr<Socket> socket)
    : port_(port),
      number_(number),
      clock_(environment.clock),
      socket_(std::move(socket)),
      last_heard_(clock_.now()),
      flush_(environment.tasks, [this] { flush(); }),
      resume_(environment.tasks, [this] { offer_input(); }) {
  socket_->start(*this);
  identity_ = socket_->peer_identity();
}

void Channel::pause(bool paused) {
  if (std::exchange(paused_, paused) && !paused && (!input_.empty() || !socket_)) resume_.request();
}

void Channel::set_kept_bytes(std::size_t bytes) {
  kept_bytes_ = bytes;
  account();
}

void Channel::on_bytes(std::string_view bytes) {
  if (closed_) return;
  last_heard_ = clock_.now();
  const bool direct = input_.empty() && !paused_;
  if (direct) bytes.remove_prefix(speaker_->on_input(bytes));
  if (direct && bytes.empty()) return;
  input_.append(bytes);
  offer_input();
}

void Channel::offer_input() {
  if (!closed_ && !paused_ && !input_.empty()) input_.erase(0, speaker_->on_input(input_));
  if (closed_) interrupted_ = interrupted_ || !input_.empty();
  if (closed_ || input_.empty()) std::string().swap(input_);
  // A paused channel reads on until input has to wait, so that it notices a client that hangs up.
  const bool reading = !paused_ || input_.empty();
  if (socket_ && std::exchange(reading_, reading) != reading) {
    socket_->pause_reading(!reading);
    last_heard_ = clock_.now();
  }
  account();
  if (!socket_ && !closed_ && reading) speaker_->on_end();
}

void Channel::flush() {
  std::string bytes = std::exchange(output_, {});
  if (socket_ && !bytes.empty()) socket_->write(Bytes(std::move(bytes)));
  unsent() == 0 ? on_drained() : account();
}

void Channel::on_drained() {
  account();
  if (!closed_) return speaker_->on_drained();
  if (unsent() == 0 && !interrupted_) drop_socket();
}

void Channel::on_closed(Error /*why*/) {
  was_read_ = output_.empty() && socket_->peer_has_read_all();
  drop_socket();
  offer_input();
}

void Channel::close() {
  if (closed_) return;
  closed_ = clock_.now();
  resume_.request();
  flush_.request();
}

void Channel::release() {
  released_ = true;
  if (!socket_) port_.discard(number_);
}

void Channel::abort() {
  closed_ = clock_.now();
  released_ = true;
  drop_socket();
}

void Channel::tick(MonotonicTime now) {
  if (!released_) speaker_->tick(now);
  if (closed_ && socket_ && now - *closed_ > kLastWordsTime) drop_socket();
}

void Channel::drop_socket() {
  socket_.reset();
  account();
  if (released_) port_.discard(number_);
}

void Channel::account() {
  const std::size_t usage = input_.size() + unsent() + kept_bytes_;
  port_.account(std::exchange(usage_, usage), usage);
}

}  // namespace weir::frontends
