#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/client/admin.h"
#include "core/wire/schedule.h"

namespace weir::client {

/// What a task asks of a timer: with `when` and `message` to set it, with `when` alone to move it,
/// and with neither to cancel it.
struct TimerOrder {
  std::string id;
  std::optional<When> when{};
  std::optional<Message> message{};
  std::optional<wire::Effect> effect{};
};

/// Sets, moves, cancels and lists the namespace's timers. Orders take effect in their order.
class Timers {
 public:
  /// Nothing if there is no such timer.
  using Due = std::optional<Scheduled>;

  Timers(Environment environment, routing::Cluster& cluster, Operations& operations, Admin& admin,
         const ClientOptions& options);

  void order(TimerOrder order, Completion<Due> done);
  void list(const std::string& from, Completion<TimerPage> done);

  void on_map();
  void abandon(const Error& why);

 private:
  struct Waiting {
    TimerOrder order;
    MonotonicTime deadline;
    Completion<Due> done;
  };

  /// Finds the namespace's schedule, or has it made, and then sends the orders that wait.
  void open();
  void on_opened(const Result<wire::DestinationMap>& schedule);
  void send(Waiting waiting);

  Environment environment_;
  routing::Cluster& cluster_;
  Operations& operations_;
  Admin& admin_;
  Duration timeout_;
  std::size_t max_batch_bytes_;
  std::size_t max_in_flight_;
  std::deque<Waiting> waiting_;
  std::optional<routing::Producer> producer_;
  /// The callbacks of the steps in the producer's newest request.
  std::shared_ptr<std::vector<Completion<Due>>> batch_;
};

}  // namespace weir::client
