#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/client/operations.h"
#include "core/routing/producer.h"
#include "weir/state.h"

namespace weir::client {

/// Executes commands and asks queries. Each method is that of `weir::Client`, with a callback.
class States {
 public:
  States(Environment environment, routing::Cluster& cluster, Operations& operations,
         Duration timeout, std::size_t max_in_flight)
      : environment_(environment),
        cluster_(cluster),
        operations_(operations),
        timeout_(timeout),
        max_in_flight_(max_in_flight) {}

  void execute(StateRequest command, std::function<void(Execution)> done,
               std::optional<wire::Effect> effect = std::nullopt);
  void query(StateRequest query, Completion<std::string> done);
  void receipt(const std::string& state, const std::string& key, const std::string& id,
               Completion<std::optional<Receipt>> done);
  void keys(const std::string& state, const KeyRange& range, Completion<KeyPage> done);

  void on_map();
  void abandon(const Error& why);

 private:
  /// Where a request goes, and what is sent there.
  struct Routed {
    Place place;
    PartitionId partition;
    Duration receipt_window{};
    std::string call;
  };
  struct Unrouted {
    StateRequest request;
    bool is_query = false;
    MonotonicTime deadline;
    Completion<Routed> done;
  };

  /// Requests are routed in order, each as soon as the map has its state and its program.
  void route(Unrouted unrouted);
  void confirm_map();
  void dispatch(Unrouted unrouted);
  void ask_key(Unrouted unrouted, const wire::DestinationMap& state);
  [[nodiscard]] Result<const wire::DestinationMap*> find(const StateRequest& request) const;
  void ask(StateRequest request, std::optional<wire::ReceiptQuery> for_receipt,
           std::function<void(Result<Bytes>, std::uint32_t partition)> done);
  [[nodiscard]] Duration time_left(MonotonicTime deadline) const;

  Environment environment_;
  routing::Cluster& cluster_;
  Operations& operations_;
  Duration timeout_;
  std::size_t max_in_flight_;
  std::deque<Unrouted> unrouted_;
  std::map<PartitionId, std::unique_ptr<routing::Producer>> producers_;
};

}  // namespace weir::client
