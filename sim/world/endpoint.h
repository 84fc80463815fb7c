#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sim/world/link.h"
#include "sim/world/passage.h"
#include "sim/world/scheduler.h"

namespace weir::sim {

/// One end of a connection, with the bytes on their way to it. It outlives its socket.
class Endpoint {
 public:
  /// `inbound` is the link from the peer's host to `host`.
  Endpoint(EndpointId id, Scheduler& scheduler, Scheduler::Lane& lane, HostId host, Link& inbound,
           const NetworkSpeed& speed)
      : scheduler_(scheduler),
        lane_(lane),
        host_(host),
        inbound_(inbound),
        speed_(speed),
        passage_{id} {}

  static void join(Endpoint& dialler, Endpoint& acceptor);
  /// Called once.
  std::unique_ptr<Socket> make_socket();

  /// The name in this end's certificate, which its peer is told.
  std::optional<std::string> certified;

  [[nodiscard]] HostId host() const { return host_; }
  [[nodiscard]] Endpoint& peer() const { return *peer_; }
  [[nodiscard]] bool belongs_to(const Scheduler::Lane& lane) const { return &lane == &lane_; }
  [[nodiscard]] bool open() const { return open_; }
  [[nodiscard]] bool dialled() const { return dialled_; }
  /// When this end's owner closed it or died, if that has happened.
  [[nodiscard]] std::optional<Duration> closed_at() const {
    return open_ ? std::nullopt : std::optional(closed_at_);
  }
  /// Without its hosts and its closings.
  [[nodiscard]] const Passage& passage() const { return passage_; }
  /// Whether bytes can still flow both ways.
  [[nodiscard]] bool established() const { return hearing() && peer_->hearing(); }

  /// The peer gets the bytes that the transport has taken, and then learns of the close.
  void close();
  /// Closes without telling the peer, as when the host loses power.
  void vanish();
  /// The peer had vanished and its host is back, so it answers any bytes with a reset.
  void peer_rebooted();
  /// Drops the bytes on their way here, and tells this end that the connection broke.
  void reset();
  /// This end hears nothing ever again.
  void deafen() { deaf_ = true; }
  /// What is sent to this end from now on arrives no sooner than this, even if its sender is gone.
  void hold_until(Duration time) { held_until_ = time; }
  /// The inbound link has healed: what was stalled is sent again.
  void retransmit();

 private:
  class Handle;

  /// The inbound bytes up to `end` arrive at `time`.
  struct Packet {
    Duration time;
    std::uint64_t end;
  };
  struct Write {
    Bytes bytes;
    Duration time;
  };
  enum class Ending : std::uint8_t { none, closed, reset };

  [[nodiscard]] bool hearing() const { return open_ && !deaf_ && ending_ == Ending::none; }
  [[nodiscard]] std::size_t unsent() const { return peer_->written_ - peer_->taken_; }
  void write(Bytes bytes);
  void take();
  /// When bytes that are sent now are let through: after a leap, if no more will be sent before it.
  Duration hold_for_leap();
  void end(Ending ending);
  void expect();
  void arrive();
  void deliver(std::uint64_t available);
  /// Takes `size` bytes off the buffer. The copy is freed after its delivery, so that a handler
  /// that keeps a view of the bytes is caught.
  std::string read(std::size_t size);
  void release();

  Scheduler& scheduler_;
  Scheduler::Lane& lane_;
  HostId host_;
  Link& inbound_;
  const NetworkSpeed& speed_;
  Passage passage_;
  Endpoint* peer_ = nullptr;
  Socket::Handler* handler_ = nullptr;

  /// The peer's writes, from `read_` on.
  std::deque<Write> buffer_;
  // Positions in the inbound stream: read_ <= taken_ <= written_.
  std::uint64_t read_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t written_ = 0;
  std::vector<Packet> packets_;
  /// Nothing is delivered before this time.
  Duration resting_until_{};
  Duration held_until_{};
  /// When the transport last took bytes, and the longest pause of that since a leap was announced.
  Duration last_taken_{};
  Duration rhythm_{};
  Duration closed_at_{};
  Ending ending_ = Ending::none;
  Duration ending_time_{};

  bool open_ = true;
  bool dialled_ = false;
  bool deaf_ = false;
  bool paused_ = false;
  bool stalled_ = false;
  bool expecting_ = false;
  bool owes_drained_ = false;
  bool peer_resets_ = false;
};

}  // namespace weir::sim
