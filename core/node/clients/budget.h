#pragma once

#include <cstddef>
#include <vector>

#include "core/node/config.h"
#include "core/partition/context.h"

namespace weir::node {

/// The memory that all of a node's clients take together: `Limits::max_total_buffered_bytes`.
///
/// Half is for requests in flight. Those end by themselves, so past that half new ones are refused.
/// Half is for buffers: frames that have come in part, and replies that have not been taken. Those
/// last as long as a client likes, so past that half connections are closed. To stop reading would
/// free nothing, and would let the clients that are stuck hold up the others.
class Budget {
 public:
  /// A connection with something in its buffers.
  struct BufferUsage {
    partition::SessionId session;
    std::size_t bytes = 0;
    /// How much of `bytes` is input from the client. The rest is unsent replies.
    std::size_t received = 0;
    /// The time since the client last sent a whole frame or took all its replies.
    Duration age{};
  };

  explicit Budget(const Limits& limits)
      : half_(limits.max_total_buffered_bytes / 2), small_(half_ / 2 / limits.max_connections) {}

  /// `others` is what the same connection has in flight. A poll may wait long, for something that
  /// other requests bring.
  [[nodiscard]] bool admits_request(std::size_t bytes, std::size_t others, bool poll) const;
  void begin_request(std::size_t bytes, bool poll);
  void end_request(std::size_t bytes, bool poll);

  /// Whether there is room for a large reply, which a client can ask for again.
  [[nodiscard]] bool admits_reply(std::size_t bytes) const;
  void resize_buffer(std::size_t from, std::size_t to) { buffers_ += to - from; }
  /// The buffers are so full that those of stalled connections must go.
  [[nodiscard]] bool above_high_watermark() const { return buffers_ > half_ / 2; }
  /// The buffers are so full that connections which are not stalled must go too.
  [[nodiscard]] bool overrun() const { return buffers_ > half_; }
  /// The connections to close, of all that have something in their buffers.
  [[nodiscard]] std::vector<partition::SessionId> victims(std::vector<BufferUsage> usages) const;

  [[nodiscard]] std::size_t used() const { return requests_ + buffers_; }

 private:
  std::size_t half_;
  /// Half of each half is set aside in shares of this size, so that a flood spares light clients.
  std::size_t small_;
  std::size_t requests_ = 0;
  /// How many of the requests are not polls.
  std::size_t active_ = 0;
  std::size_t buffers_ = 0;
};

}  // namespace weir::node
