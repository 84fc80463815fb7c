#pragma once

// The history, arranged in the ways that several checks need.

#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "sim/checks/evidence.h"

namespace weir::sim {

inline constexpr Offset kNoEnd{std::numeric_limits<std::uint64_t>::max()};

/// A client was told that a publish is stored.
struct Acknowledged {
  const Operation* operation = nullptr;
  const Message* message = nullptr;
  Stored stored;
};

/// What an offset holds, according to the last read, else any read, else an acknowledgement.
struct Entry {
  const Message* message = nullptr;
  /// Known if it was read.
  std::optional<WallTime> timestamp{};
  /// Null for the last read.
  const Operation* witness = nullptr;
  /// The publishes that may have stored it, and the one that did unless repeats leave that open.
  std::vector<const Operation*> sources{};
  const Operation* author = nullptr;
};

/// What clients learned of one partition of one stream or queue.
struct PartitionLedger {
  [[nodiscard]] const StreamOptions& options() const { return as_created->options; }
  [[nodiscard]] bool is_queue() const { return as_created->queue.has_value(); }
  /// Whether no message came and went without a client learning its offset.
  [[nodiscard]] bool fully_known() const { return entries.size() == end.value; }
  /// The settings that it may have had between these two.
  [[nodiscard]] std::vector<const DestinationPlan*> settings(Moment from, Moment to) const;

  /// Of the publishes acknowledged before `moment`, the one with the highest offset, if any.
  [[nodiscard]] const Acknowledged* furthest_before(Moment moment) const;
  /// The offset after that one, and its publish.
  [[nodiscard]] std::pair<Offset, const Operation*> known_end(Moment moment) const;
  /// Retention had not passed this offset at that moment, as later reads show.
  [[nodiscard]] Offset most_removed(Moment moment) const;

  /// Those of `operations` that are of this type and were answered.
  template <class T>
  [[nodiscard]] auto answered() const {
    std::vector<std::pair<const Operation*, const T*>> found;
    for (const Operation* operation : operations) {
      if (const T* request = operation->answered_as<T>()) found.emplace_back(operation, request);
    }
    return found;
  }

  PartitionName name;
  Life life;
  const Timeline* timeline = nullptr;
  const DestinationPlan* as_created = nullptr;
  /// A stream's last read, or a queue's last counts. Neither, if it was deleted before.
  const Remains* remains = nullptr;
  const Operation* drained = nullptr;
  /// Its next offset at that time.
  Offset end = kNoEnd;
  std::map<Offset, Entry> entries{};

  // These five are in the order of invocation.
  std::vector<Acknowledged> acknowledged{};
  std::vector<std::pair<const Operation*, const Error*>> refused{};
  /// The publishes that may or may not be stored in it.
  std::vector<const Operation*> unsettled{};
  /// The other calls that name it.
  std::vector<const Operation*> operations{};
  /// Those made while its name passed to another destination, so that either may have answered.
  std::vector<const Operation*> doubtful{};

  /// The acknowledgements that set a new highest offset, in the order of completion.
  std::vector<Acknowledged> records{};
};

class Ledger {
 public:
  explicit Ledger(const Evidence& evidence);

  /// The publishes of this data, in any namespace. Only deliberate repeats share a token.
  [[nodiscard]] const std::vector<const Operation*>& publishes_of(const Message& message) const;
  /// Those that may have stored it in this partition's destination.
  [[nodiscard]] std::vector<const Operation*> possible_sources(const PartitionLedger& partition,
                                                               const Message& message) const;

  /// Of every destination that was ever asked for.
  std::deque<PartitionLedger> partitions;

 private:
  void add_partitions(const Evidence& evidence, const StreamName& name, const Timeline& timeline);
  void add_publish(const Operation& operation, const call::Publish& publish);
  void attribute(PartitionLedger& partition) const;

  std::unordered_map<std::string_view, std::vector<const Operation*>> publishes_;
  std::vector<const Operation*> none_;
};

const Message& message_of(const Operation& publish);
/// The acknowledgement's first entry for this destination, if it has one.
const Copy* copy_for(const call::Publish& publish, const StreamName& stream);
bool same_data(const Message& a, const Message& b);
/// The broker publishes these itself.
bool is_dead_letter(const Message& message);
/// What has been stored in the queue, in all.
std::uint64_t total_of(const QueueCounts& counts);
/// More than the message takes in a segment or a buffer, with all its framing.
std::size_t most_bytes_of(const Message& message);

}  // namespace weir::sim
