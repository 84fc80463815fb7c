#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/client/operations.h"
#include "weir/subscription.h"

namespace weir::client {

/// Keeps a client's subscriptions. Each buffers at most one answer that the application has not
/// taken, so a slow subscriber's backlog builds up on its node, where the buffer is bounded.
class Subscribers {
 public:
  struct Opened {
    SubscriptionId id;
    std::vector<NodeId> behind;
  };

  Subscribers(Environment environment, routing::Cluster& cluster, Operations& operations,
              Duration timeout)
      : environment_(environment), cluster_(cluster), operations_(operations), timeout_(timeout) {}

  void open(const SubscribeOptions& options, Completion<Opened> done);
  void receive(SubscriptionId id, Duration wait, Completion<std::vector<Message>> done);
  void close(SubscriptionId id);
  void abandon(const Error& why);

 private:
  struct Subscriber {
    Subscriber(Environment environment, std::string node, std::uint64_t lost)
        : address(std::move(node)), losses(lost), wait(environment.clock), polls(environment) {}

    std::string address;
    /// How often the connection to `address` had been lost when this subscription began.
    std::uint64_t losses;
    std::vector<Message> arrived;
    /// The start of a message whose rest is still to come.
    std::string partial;
    std::optional<Error> ended;
    Completion<std::vector<Message>> receiver;
    Timer wait;
    routing::Retry polls;
  };

  void attempt(Operation& operation, const SubscribeOptions& options,
               const Completion<Opened>& finish);
  void poll(SubscriptionId id, Subscriber& subscriber);
  void on_polled(SubscriptionId id, Subscriber& subscriber, const wire::ResponseBody& response);
  /// Completes the pending `receive` with the messages at hand.
  void hand_over(SubscriptionId id, Subscriber& subscriber);
  void unsubscribe(const std::string& address, SubscriptionId id);

  Environment environment_;
  routing::Cluster& cluster_;
  Operations& operations_;
  Duration timeout_;
  std::map<SubscriptionId, std::unique_ptr<Subscriber>> subscribers_;
  /// Requests to unsubscribe that their nodes have refused so far.
  std::map<SubscriptionId, routing::Retry> farewells_;
  Lifetime lifetime_;
};

}  // namespace weir::client
