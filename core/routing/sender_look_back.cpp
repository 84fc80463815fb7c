// Why an id or an effect is stored once, though its stream has been given more partitions.
//
// Its receipt is in the partition that its key belonged to at the time. So before such a message
// goes to its key's present home, it *looks back*: it is sent to each earlier home, which answers
// a repeat as ever, but stores nothing new. An earlier home answers only once it has learned of the
// new partitions, and from then on it refuses what was routed without them. So its "no" stays true.
//
// Meanwhile the message is held, with all later ones for its partition behind it. When such a
// stream's partitions or bindings change, it *settles*: no message goes to any of its partitions
// until all that were on their way have come back, since those may now belong elsewhere.

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/routing/layout.h"
#include "core/routing/outcomes.h"
#include "core/routing/sender.h"

namespace weir::routing {

void Sender::hold_or_append(BatchEntry entry, const wire::DestinationMap& destination,
                            PartitionQueue& queue) {
  const Publish& publish = *entry.publish;
  const Message& message = publish.message;
  std::vector<std::uint32_t> homes;
  if (!destination.earlier_partitions.empty() && !message.partition &&
      (message.id || publish.effect || publish.only)) {
    homes = layout_of(destination).earlier_homes_of(routing_key(message));
  }
  if (homes.empty() && queue.held.empty()) return append(entry, queue);
  CopyState& copy = entry.publish->copies[entry.copy];
  copy.state = CopyState::State::held;
  copy.hold = {queue.producer->partition(), static_cast<std::uint32_t>(homes.size())};
  queue.held.push_back(entry);
  for (const std::uint32_t home : homes)
    add_to_batch(entry, queue_of(destination, home), /*looks_back=*/true);
}

void Sender::complete_looks(PartitionId partition, const std::vector<BatchEntry>& entries,
                            const WriteOutcome& outcome) {
  const PartitionQueue& earlier = queues_.at(partition);
  if (earlier.producer->withdrawing()) resume_.request();
  const bool answered = std::holds_alternative<wire::Written>(outcome);
  Outcomes outcomes(outcome, earlier.destination);
  std::set<PartitionId> holders;
  for (const BatchEntry& entry : entries) {
    CopyState& copy = entry.publish->copies[entry.copy];
    WEIR_ASSERT(copy.state == CopyState::State::held && copy.hold.looks > 0);
    if (--copy.hold.looks == 0) holders.insert(copy.hold.partition);
    Outcome found = outcomes.next();
    // A look stores nothing, whatever became of it.
    if (const auto* unknown = std::get_if<Unknown>(&found)) found = Refused{Error(unknown->cause)};
    const auto* refused = std::get_if<Refused>(&found);
    if (refused != nullptr && (refused->error.code == ErrorCode::superseded ||
                               (answered && refused->error.code == ErrorCode::not_found))) {
      continue;
    }
    if (std::exchange(copy.hold.decided, true) && !answered) continue;
    copy.copy.outcome = std::move(found);
    if (answered) copy.copy.partition = earlier.index;
  }
  for (const PartitionId holder : holders) release_held(queues_.at(holder));
}

void Sender::release_held(PartitionQueue& queue) {
  while (!queue.held.empty()) {
    const BatchEntry entry = queue.held.front();
    CopyState& copy = entry.publish->copies[entry.copy];
    if (copy.hold.looks > 0) return;
    queue.held.pop_front();
    const bool settles = settling_.contains(queue.destination);
    if (settles) resume_.request();
    copy.state = CopyState::State::cancelled;
    if (cluster_.find(queue.producer->partition()) == nullptr) {
      conclude(entry.publish);
    } else if (copy.hold.decided) {
      copy.state = CopyState::State::ended;
      conclude(entry.publish);
    } else if (settles || closed_) {
      // A look is withdrawn only while its stream settles, so such a copy is never appended here.
      copy.state = CopyState::State::waiting;
      copy.copy.outcome = Refused{{ErrorCode::superseded, "withdrawn"}};
      expiry_.add(entry.publish->deadline);
    } else {
      append(entry, queue);
    }
  }
}

bool Sender::finish_settling() {
  if (settling_.empty()) return false;
  std::set<std::string> busy;
  for (const auto& [partition, queue] : queues_) {
    if (settling_.contains(queue.destination) &&
        (queue.producer->withdrawing() || !queue.held.empty())) {
      busy.insert(queue.destination);
    }
  }
  return std::exchange(settling_, busy).size() > busy.size();
}

}  // namespace weir::routing
