#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/machines/queue/queue.h"
#include "core/node/cluster/catalog_view.h"
#include "core/node/replicas.h"

namespace weir::node {

/// Carries the dead letters of the queues that this node leads to the destinations bound to them.
///
/// A round offers the first few letters until every destination has them, and then the queue lets
/// them go. Destinations know a letter by its number, so a new leader simply begins the round
/// again.
class DeadLetters {
 public:
  struct Events {
    /// Sends to any node, including this one. The frame may be lost.
    std::function<void(NodeId, PeerFrame::Body)> send;
    /// Gives live subscribers the letters that are leaving their queue.
    std::function<void(const wire::LiveBatch&)> fan_out;
  };

  DeadLetters(const partition::Context& context, const CatalogView& view, const Replicas& replicas,
              Events events)
      : context_(context), view_(view), replicas_(replicas), events_(std::move(events)) {}

  void tick();
  void on_offered(NodeId from, const LettersOffered& offered);
  void on_taken(const LettersTaken& taken);

 private:
  struct Round {
    /// The number of the letter before the round's first.
    stream::LetterNumber after;
    std::string topic;
    std::vector<Message> letters{};
    std::size_t bytes = 0;
    bool read = false;
    std::map<PartitionId, stream::LetterNumber> taken{};
    MonotonicTime next_offer{};
    int offers = 0;
    bool complete = false;
    Lifetime lifetime{};
  };
  struct Recipient {
    const catalog::Partition* partition = nullptr;
    stream::Letters letters;
  };

  void advance(partition::Replica& replica, const queue::Queue& queue);
  void resume(GroupId group);
  void read(const partition::Replica& replica, const queue::Queue& queue, Round& round);
  [[nodiscard]] std::vector<const catalog::Destination*> bound_to(
      const wire::DestinationName& queue) const;
  /// The partitions that lack letters of the round, each with the letters that it lacks.
  [[nodiscard]] static std::map<PartitionId, Recipient> lacking(
      const Round& round, PartitionId source,
      const std::vector<const catalog::Destination*>& bound);

  const partition::Context& context_;
  const CatalogView& view_;
  const Replicas& replicas_;
  Events events_;
  std::map<GroupId, std::unique_ptr<Round>> rounds_;
  /// The queues that nothing was bound to, under these bindings.
  std::set<PartitionId> unbound_;
  CatalogVersion bindings_;
  ProducerId publisher_{context_.environment.random.next()};
  ProducerSequence live_sequence_;
};

}  // namespace weir::node
