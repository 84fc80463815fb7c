#include "sim/world/endpoint.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "core/base/assert.h"

namespace weir::sim {
namespace {

using std::chrono::milliseconds;

constexpr std::uint64_t kSlowReadBytes = 256;
constexpr Duration kSlowReadRest = milliseconds(40);
constexpr Duration kRetransmitTimeout = milliseconds(200);
constexpr Duration kSlowestHeartbeat = milliseconds(1050);

}  // namespace

class Endpoint::Handle final : public Socket {
 public:
  explicit Handle(Endpoint& end) : end_(end) {}
  ~Handle() override { end_.close(); }

  void start(Handler& handler) override {
    WEIR_ASSERT(end_.handler_ == nullptr);
    end_.handler_ = &handler;
    end_.expect();
  }
  void write(Bytes bytes) override {
    end_.lane_.expect_on_loop("Socket::write");
    if (end_.handler_ == nullptr && end_.lane_.runs_users_code)
      throw std::logic_error("Socket::write was called before Socket::start");
    end_.write(std::move(bytes));
  }
  [[nodiscard]] std::size_t unsent() const override { return end_.unsent(); }
  void finish_writing() override { end_.peer_->end(Ending::closed); }
  [[nodiscard]] bool peer_has_read_all() const override {
    return end_.ending_ == Ending::closed && end_.peer_->written_ == end_.peer_->read_;
  }
  void pause_reading(bool paused) override {
    end_.paused_ = paused;
    end_.expect();
  }
  [[nodiscard]] std::optional<std::string> peer_identity() const override {
    return end_.peer_->certified;
  }

 private:
  Endpoint& end_;
};

void Endpoint::join(Endpoint& dialler, Endpoint& acceptor) {
  dialler.peer_ = &acceptor;
  dialler.dialled_ = true;
  acceptor.peer_ = &dialler;
}

std::unique_ptr<Socket> Endpoint::make_socket() { return std::make_unique<Handle>(*this); }

void Endpoint::close() {
  if (!open_) return;
  release();
  peer_->end(Ending::closed);
}

void Endpoint::vanish() {
  release();
  // Packets in flight are lost too, or a network partition could keep them beyond the power cut.
  peer_->packets_.clear();
  peer_->written_ = peer_->taken_ = peer_->read_;
}

void Endpoint::peer_rebooted() {
  peer_resets_ = true;
  if (peer_->written_ > peer_->read_) end(Ending::reset);
}

void Endpoint::reset() {
  packets_.clear();
  end(Ending::reset);
}

void Endpoint::retransmit() {
  if (!std::exchange(stalled_, false)) return;
  resting_until_ = scheduler_.now() + inbound_.rng.between({}, kRetransmitTimeout);
  expect();
}

void Endpoint::release() {
  open_ = false;
  closed_at_ = scheduler_.now();
  buffer_.clear();
  packets_ = {};
}

void Endpoint::write(Bytes bytes) {
  if (!open_ || bytes.empty()) return;
  lane_.processor().handle(bytes.size());
  peer_->written_ += bytes.size();
  peer_->inbound_.bytes_sent += bytes.size();
  if (peer_->hearing()) peer_->buffer_.push_back({std::move(bytes), scheduler_.now()});
  peer_->take();
  if (unsent() > 0) owes_drained_ = true;
  if (peer_resets_) end(Ending::reset);
  if (ending_ != Ending::none) expect();
}

/// The transport takes as much of what the peer has written as the window allows.
void Endpoint::take() {
  const std::uint64_t end = std::min(written_, read_ + speed_.window_bytes);
  if (end <= taken_ || ending_ != Ending::none) return;
  taken_ = end;
  if (hearing()) {
    const Duration sent = std::max(scheduler_.now(), peer_->lane_.processor().busy_until());
    const Duration time =
        std::max({sent + inbound_.travel_time(speed_), held_until_, hold_for_leap()});
    if (!packets_.empty() && packets_.back().time >= time) {
      packets_.back().end = end;
    } else {
      packets_.push_back({time, end});
    }
    expect();
  }
  if (taken_ < written_ || !peer_->owes_drained_) return;
  const auto report = [writer = peer_] {
    if (!writer->open_ || writer->handler_ == nullptr || writer->unsent() > 0) return;
    if (std::exchange(writer->owes_drained_, false)) writer->handler_->on_drained();
  };
  scheduler_.after({}, report, &peer_->lane_);
}

Duration Endpoint::hold_for_leap() {
  const Duration now = scheduler_.now();
  const Duration pause = now - std::exchange(last_taken_, now);
  const std::optional<Duration> leap = scheduler_.announced_leap();
  if (!leap) return rhythm_ = {};
  if (pause <= kSlowestHeartbeat) rhythm_ = std::max(rhythm_, pause);
  return now + rhythm_ * 9 / 8 >= *leap ? *leap + Duration(1) : Duration{};
}

void Endpoint::end(Ending ending) {
  if (ending_ == Ending::none) {
    ending_ = ending;
    ending_time_ = scheduler_.now() + inbound_.travel_time(speed_);
  }
  expect();
}

/// Schedules the next arrival, if there is to be one.
void Endpoint::expect() {
  if (expecting_ || stalled_ || deaf_ || !open_ || handler_ == nullptr) return;
  Duration time;
  if (!paused_ && !packets_.empty()) {
    time = packets_.front().time;
  } else if (ending_ != Ending::none && (!paused_ || peer_->written_ > peer_->read_)) {
    // An end that does not read learns of the close only through a write that fails.
    time = ending_time_;
  } else {
    return;
  }
  expecting_ = true;
  scheduler_.after(std::max(time, resting_until_) - scheduler_.now(), [this] { arrive(); }, &lane_);
}

void Endpoint::arrive() {
  expecting_ = false;
  if (!open_ || deaf_) return;
  if (inbound_.cuts > 0) {
    stalled_ = true;
    ++inbound_.stalled;
    return;
  }
  const Duration now = scheduler_.now();
  if (!paused_ && !packets_.empty()) {
    std::uint64_t arrived = read_;
    for (const Packet& packet : packets_) {
      if (packet.time > now) break;
      arrived = packet.end;
    }
    if (arrived > read_) deliver(arrived - read_);
  } else if (ending_ != Ending::none && ending_time_ <= now &&
             (!paused_ || peer_->written_ > peer_->read_)) {
    close();
    handler_->on_closed({ErrorCode::closed, ending_ == Ending::closed
                                                ? "the peer closed the connection"
                                                : "the connection was reset"});
  }
  expect();
}

void Endpoint::deliver(std::uint64_t available) {
  Rng& rng = inbound_.rng;
  std::uint64_t size = available;
  if (inbound_.slow_readers > 0) {
    size = std::min(size, kSlowReadBytes);
    resting_until_ = scheduler_.now() + rng.between({}, kSlowReadRest);
    ++inbound_.read_slowly;
  }
  if (inbound_.fragmenting > 0) {
    // Short pieces split headers, where the mistakes usually are.
    const std::uint64_t longest = rng.percent(40) ? std::min<std::uint64_t>(size, 8) : size;
    size = 1 + rng.below(longest);
    if (size < available) ++inbound_.fragmented;
  }
  const std::string bytes = read(size);
  lane_.processor().handle(size);
  read_ += size;
  std::erase_if(packets_, [&](const Packet& packet) { return packet.end <= read_; });
  take();
  handler_->on_bytes(bytes);
}

std::string Endpoint::read(std::size_t size) {
  std::string joined;
  joined.reserve(size);
  while (joined.size() < size) {
    passage_.note_read(buffer_.front().time, scheduler_.now());
    Bytes& next = buffer_.front().bytes;
    const std::string_view part = next.view().substr(0, size - joined.size());
    joined += part;
    if (part.size() == next.size()) {
      buffer_.pop_front();
    } else {
      next = next.slice(part.size());
    }
  }
  passage_.opening.append(joined, 0, Passage::kOpeningBytes - passage_.opening.size());
  return joined;
}

}  // namespace weir::sim
