// A queue's outbox. Each parked message is a record of one dead letter, whose number is its place
// among the parked messages. The message stays where it lies, and is read when it is shipped.

#include <algorithm>
#include <string>
#include <utility>

#include "core/base/assert.h"
#include "core/machines/queue/queue.h"

namespace weir::queue {
namespace {

constexpr std::string_view kDeadTopics = "$dead/";
constexpr std::string_view kTopicHeader = "weir-topic";
constexpr std::string_view kDeliveriesHeader = "weir-deliveries";

/// The topic to which the message was published. A message that is already a dead letter has that
/// topic in a header.
std::string published_topic(const Message& message) {
  if (!message.topic.starts_with(kDeadTopics)) return message.topic;
  const auto found =
      std::find_if(message.headers.rbegin(), message.headers.rend(), [](const Header& header) {
        return header.name == kTopicHeader && header.value &&
               !header.value->starts_with(kDeadTopics);
      });
  return found != message.headers.rend() ? *found->value : message.topic;
}

/// A dead letter has each of the two headers once, however many queues it has passed through.
Message dead_letter_of(Message message, const std::string& topic, std::uint32_t deliveries) {
  std::string published = published_topic(message);
  std::erase_if(message.headers, [](const Header& header) {
    return header.name == kTopicHeader || header.name == kDeliveriesHeader;
  });
  message.headers.push_back({std::string(kTopicHeader), std::move(published)});
  message.headers.push_back({std::string(kDeliveriesHeader), std::to_string(deliveries)});
  message.topic = topic;
  return message;
}

}  // namespace

std::optional<std::string> Queue::awaited_topic() const {
  return std::string(kDeadTopics) + log().state().label;
}

void Queue::remove_up_to(partition::RecordNumber last) {
  ledger_.bury(last);
  reclaim();
}

void Queue::read(partition::RecordNumber after, std::size_t max_bytes,
                 Completion<std::vector<partition::OutboxRecord>> done) const {
  WEIR_ASSERT(shipped() <= after && after < latest());
  read_letters({}, after, std::max<std::size_t>(max_bytes, 1), std::move(done));
}

void Queue::read_letters(std::vector<partition::OutboxRecord> letters,
                         partition::RecordNumber after, std::size_t bytes_left,
                         Completion<std::vector<partition::OutboxRecord>> done) const {
  const Ledger::State& state = ledger_.state();
  if (after < shipped()) return done(fail(ErrorCode::unavailable, "the queue has been purged"));
  // One read serves letters whose offsets rise.
  std::vector<Offset> offsets;
  std::vector<std::uint32_t> deliveries;
  for (std::size_t place = after - shipped();
       place < state.parked.size() && bytes_left > 0 &&
       letters.size() + offsets.size() < wire::kMaxMessagesInALiveBatch &&
       (offsets.empty() || state.parked[place] > offsets.back());
       ++place) {
    offsets.push_back(state.parked[place]);
    deliveries.push_back(state.rows.at(state.parked[place]).deliveries);
  }
  if (offsets.empty()) return done(std::move(letters));
  pick(std::move(offsets), [=, this, alive = lifetime_.watch(), letters = std::move(letters)](
                               const Result<std::vector<wire::Batch>>& picked) mutable {
    if (!picked) return done(fail(picked.error()));
    if (alive.expired() || picked->empty()) {
      return done(fail(ErrorCode::unavailable, "the dead letter is gone"));
    }
    const std::string topic = awaited_topic().value();
    for (std::size_t i = 0; i < picked->size() && bytes_left > 0; ++i) {
      const Bytes& message = (*picked)[i].messages;
      bytes_left -= std::min(bytes_left, message.size());
      const Message letter = dead_letter_of(decode<Message>(message).value(), topic, deliveries[i]);
      letters.push_back({++after, encode(letter), /*live=*/true});
    }
    read_letters(std::move(letters), after, bytes_left, done);
  });
}

}  // namespace weir::queue
