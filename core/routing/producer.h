#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "core/routing/cluster.h"
#include "weir/message.h"

namespace weir::routing {

/// How a request ended: with a receipt, certainly without effect, or with an unknown outcome.
using WriteOutcome = std::variant<wire::Written, Refused, Unknown>;

/// The machine's result, or else why there is none. The error for an unknown outcome begins with
/// `doubt`.
Result<Bytes> result_of(const WriteOutcome& outcome, std::string_view doubt);

/// A client's requests to one partition. It sends them in order, many at once, and retries each
/// until its deadline.
///
/// After a try fails, it waits for the answers to all that is in flight and then sends the rest
/// again. So it always knows whether any try of a request may have taken effect.
class Producer {
 public:
  struct Settings {
    PartitionId partition;
    Duration receipt_window{};
    std::size_t max_in_flight = 1;
    /// Optional: fills in what only the owner knows of a try.
    std::function<void(wire::Write&)> complete{};
    /// Optional: called when a try is answered `FanoutNeeded`, or when so many have failed that no
    /// leader may have checked the messages for subscribers.
    Callback fanout_needed{};
    /// Optional: whether a small batch should go on growing while an earlier one is in flight.
    std::function<bool()> gathers{};
  };

  struct Request {
    /// May grow while the request is the `open_batch`.
    std::string command;
    std::optional<std::string> id;
    MonotonicTime deadline;
    /// Called once, never from inside `push`.
    std::function<void(const WriteOutcome&)> done;
    std::optional<wire::Effect> effect{};
    /// As in a `wire::Write`.
    bool ids_in_run = false;
    bool looks_back = false;
  };

  Producer(Environment environment, Cluster& cluster, Settings settings);

  [[nodiscard]] PartitionId partition() const { return settings_.partition; }
  Request& push(Request request);
  /// The newest request, if more may be added to it: it has never been sent, has no id or effect,
  /// and its deadline shortens the `timeout` of a newcomer with `deadline` by little. Else null.
  [[nodiscard]] Request* open_batch(MonotonicTime deadline, Duration timeout);
  /// The map has changed: there is no need to wait for the next try.
  void wake();
  /// Ends every request now.
  void abandon(const Error& why);
  /// Stops trying to apply the pending requests. Each ends with the receipt of an earlier try, or
  /// as refused with the code `superseded`. Nothing may be pushed while `withdrawing()`.
  void withdraw();
  [[nodiscard]] bool withdrawing() const { return withdrawing_; }
  /// Ends the withdrawal and returns true, if every request has ended.
  bool finish_withdrawal();

 private:
  static constexpr std::size_t kFailuresBeforeFanout = 8;
  static constexpr std::size_t kSmallBatchBytes = std::size_t{16} << 10U;

  enum class State : std::uint8_t { fresh, waiting, in_flight, ended };

  struct Entry {
    Request request;
    State state = State::fresh;
    Bytes sealed{};
    std::optional<PartitionTime> first_try{};
    bool uncertain = false;
  };

  struct Stamp {
    PartitionTime time;
    MonotonicTime learned;
  };

  void send();
  void end_untried();
  void ask_time(const wire::PartitionMap& partition);
  void on_answer(ProducerSequence sequence, wire::ResponseBody& response);
  void settle(Entry& entry, wire::ResponseBody& response);
  void give_up(Entry& entry, const Error& why);
  void end(Entry& entry, const WriteOutcome& outcome);
  void learn_time(PartitionTime time);
  void hold(const wire::ResponseBody& response);
  void expire();
  void drop_ended();

  Environment environment_;
  Cluster& cluster_;
  Settings settings_;
  ProducerId id_;
  /// The sequence of the first entry.
  ProducerSequence floor_;
  std::deque<Entry> entries_;
  std::size_t in_flight_ = 0;
  /// Tries that have failed since one last succeeded.
  std::size_t failures_ = 0;
  bool holding_ = false;
  bool withdrawing_ = false;
  std::optional<Stamp> stamp_;
  Retry retry_;
  Expiry expiry_;
  Deferred send_;
  Lifetime lifetime_;
};

}  // namespace weir::routing
