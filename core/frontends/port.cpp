#include "core/frontends/port.h"

#include <algorithm>
#include <utility>

namespace weir::frontends {
namespace {

constexpr Duration kPortTick = std::chrono::milliseconds(250);
constexpr Duration kFarewellTime = std::chrono::seconds(1);

}  // namespace

Port::Port(Environment environment, const node::Limits& limits, Events events)
    : environment_(environment),
      limits_(limits),
      events_(std::move(events)),
      shed_(environment.tasks, [this] { shed(); }),
      destroy_(environment.tasks, [this] { destroy_discarded(); }),
      tick_(environment.clock),
      farewell_(environment.clock) {
  tick_.set(kPortTick, [this] { tick(); });
}

Result<std::string> Port::listen(Network& network, const std::string& address, Prepare prepare) {
  const auto on_accept = [this, prepare = std::move(prepare)](std::unique_ptr<Socket> accepted) {
    if (std::unique_ptr<Socket> socket = prepare(std::move(accepted))) accept(std::move(socket));
  };
  return network.listen(address, on_accept).map([this](std::unique_ptr<Listener> listener) {
    return listeners_.emplace_back(std::move(listener))->address();
  });
}

void Port::stop(Callback stopped) {
  listeners_.clear();
  if (channels_.empty()) return farewell_.set(Duration(), std::move(stopped));
  stopped_ = std::move(stopped);
  farewell_.set(kFarewellTime, [this] { std::exchange(stopped_, nullptr)(); });
}

void Port::accept(std::unique_ptr<Socket> socket) {
  // The spare connections are for telling a client that there is no room.
  if (channels_.size() >= limits_.max_connections + limits_.spare_connections) {
    if (!events_.drops_oldest) return;
    discarded_.push_back(channels_.begin()->first);
    destroy_discarded();
  }
  const std::uint64_t number = ++last_number_;
  Channel& channel =
      channels_
          .try_emplace(channels_.end(), number, *this, number, environment_, std::move(socket))
          ->second;
  channel.speaker_ = events_.accepted(channel);
}

void Port::tick() {
  tick_.set(kPortTick, [this] { tick(); });
  events_.tick();
  const MonotonicTime now = environment_.clock.now();
  for (auto& [number, channel] : channels_) channel.tick(now);
}

void Port::account(std::size_t before, std::size_t after) {
  bytes_ = bytes_ - before + after;
  if (after > before && bytes_ > limits_.max_total_buffered_bytes) shed_.request();
}

void Port::shed() {
  // A closed channel is about to free its memory anyway, so only open channels are shed.
  std::vector<Channel*> open;
  std::size_t staying = 0;
  for (auto& [number, channel] : channels_) {
    if (channel.closed_ || channel.usage_ == 0) continue;
    open.push_back(&channel);
    staying += channel.usage_;
  }
  std::ranges::sort(open, {}, [](const Channel* channel) {
    return std::pair(channel->usage_, channel->number_);
  });
  for (; staying > limits_.max_total_buffered_bytes; open.pop_back()) {
    Channel& largest = *open.back();
    staying -= largest.usage_;
    largest.speaker_->on_shed();
    if (largest.socket_ && largest.socket_->unsent() > 0) largest.drop_socket();
  }
}

void Port::discard(std::uint64_t number) {
  discarded_.push_back(number);
  destroy_.request();
}

void Port::destroy_discarded() {
  for (const std::uint64_t number : std::exchange(discarded_, {})) {
    if (const auto gone = channels_.extract(number)) bytes_ -= gone.mapped().usage_;
  }
  if (channels_.empty() && stopped_) farewell_.set(Duration(), std::exchange(stopped_, nullptr));
}

}  // namespace weir::frontends
