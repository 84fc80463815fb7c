#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "core/routing/cluster.h"
#include "weir/message.h"

namespace weir::routing {

/// Gives one publisher's messages to the subscriptions, through any node. One batch is in flight at
/// a time, which keeps their order over all topics.
class LiveFanout {
 public:
  LiveFanout(Environment environment, Cluster& cluster);

  /// Only once there is a map. `done` is called once, never from inside this call. After a success,
  /// the cluster's map has the bindings that the node has confirmed.
  void push(const Message& message, MonotonicTime deadline, Completion<void> done);
  /// Whether a fan-out that began at `since` should go on: it is recent, or has lately found a
  /// subscriber.
  [[nodiscard]] bool worth_fanning_out(MonotonicTime since) const;
  /// Ends every message now.
  void abandon(const Error& why);

 private:
  struct Batch {
    /// The deadline of its first message.
    MonotonicTime deadline;
    std::string open{};
    /// The messages of `open`, fixed at the batch's first try.
    Bytes sealed{};
    std::vector<Completion<void>> completions{};
  };

  void send();
  void on_answer(const std::string& address, wire::ResponseBody& response);
  void retry(const std::string& address, const Error& why);
  /// Ends the first batch. `denied` holds the places of the messages that the node refused.
  void end(const Result<void>& result, const std::vector<std::uint32_t>& denied = {});
  void set_expiry();

  Environment environment_;
  Cluster& cluster_;
  ProducerId publisher_;
  /// The sequence of the first batch.
  ProducerSequence sequence_{1};
  std::deque<Batch> batches_;
  bool busy_ = false;
  MonotonicTime last_wanted_;
  /// The first batch's tries.
  Retry retry_;
  Timer expiry_;
  Deferred send_;
};

}  // namespace weir::routing
