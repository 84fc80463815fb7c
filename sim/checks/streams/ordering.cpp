// Each partition has one order without gaps. Every reader sees it, and it respects each task's
// order of calls and real time.

#include <algorithm>
#include <tuple>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

void check_log(const PartitionLedger& partition, Judge& judge) {
  if (const Remains* remains = partition.remains) {
    Offset offset = remains->earliest;
    for (const StoredMessage& stored : remains->messages) {
      judge.expect(stored.offset == offset && stored.message.partition == partition.name.index, {},
                   "Message number {} of {} claims another place, offset {}.", offset,
                   partition.name, stored.offset);
      ++offset;
    }
  }
  WallTime latest = WallTime::min();
  for (const auto& [offset, entry] : partition.entries) {
    if (!entry.timestamp) continue;
    judge.expect(std::exchange(latest, *entry.timestamp) <= *entry.timestamp, {entry.witness},
                 "The timestamp goes back at offset {} of {}.", offset, partition.name);
  }
}

void check_writers(const PartitionLedger& partition, Judge& judge) {
  std::map<std::string_view, const Operation*> latest;
  for (const auto& [offset, entry] : partition.entries) {
    const Operation* author = entry.author;
    if (author == nullptr) continue;
    const Operation* previous = std::exchange(latest[author->task], author);
    judge.expect(previous == nullptr || previous->invoked < author->invoked, {author, previous},
                 "Two messages of task {} are stored in {} against the order of its calls.",
                 author->task, partition.name);
    if (const Acknowledged* earlier = partition.furthest_before(author->invoked)) {
      judge.expect(earlier->stored.offset < offset, {earlier->operation, author},
                   "Offset {} of {} was published after a later one had been acknowledged.", offset,
                   partition.name);
    }
  }
}

/// A message goes to the partition it names, else to one fixed by its key, else by its topic.
void check_placement(const Ledger& ledger, Judge& judge) {
  using Choice = std::tuple<StreamName, bool, std::string_view>;
  std::map<Choice, std::pair<std::uint32_t, const Operation*>> chosen;
  for (const PartitionLedger& partition : ledger.partitions) {
    if (partition.is_queue()) continue;
    const PartitionName& name = partition.name;
    for (const auto& [operation, message, stored] : partition.acknowledged) {
      if (message->partition) {
        judge.expect(*message->partition == name.index, {operation},
                     "A message that named its partition went to {}.", name);
        continue;
      }
      const Choice choice{name.stream, message->key.has_value(),
                          message->key ? *message->key : message->topic};
      const auto [index, first] = chosen.try_emplace(choice, name.index, operation).first->second;
      judge.expect(index == name.index, {first, operation},
                   "Messages with one key or topic went to two partitions of {}.",
                   name.stream.name);
    }
  }
}

void check_seen(const Operation& operation, const StoredMessage& seen,
                const PartitionLedger& partition, Judge& judge) {
  const Entry& entry = partition.entries.at(seen.offset);
  judge.expect(
      seen.offset < partition.end && same_data(*entry.message, seen.message) &&
          entry.timestamp == seen.timestamp && seen.message.partition == partition.name.index,
      {entry.witness, &operation}, "A reader saw {} at offset {} of {}, where others did not.",
      token_of(seen.message), seen.offset, partition.name);
}

void check_read(const Operation& operation, const call::Fetch& fetch,
                const PartitionLedger& partition, Judge& judge) {
  Offset offset = fetch.from;
  for (const StoredMessage& seen : fetch.answer) {
    judge.expect(seen.offset == offset, {&operation},
                 "A fetch from {} gave offset {} in place of {}.", fetch.partition, seen.offset,
                 offset);
    check_seen(operation, seen, partition, judge);
    ++offset;
  }
}

/// A take or a peek.
void check_read(const Operation& operation, const auto& read, const PartitionLedger& partition,
                Judge& judge) {
  for (const Delivery& seen : read.answer) check_seen(operation, seen, partition, judge);
}

void check_read(const Operation& operation, const call::Offsets& offsets,
                const PartitionLedger& partition, Judge& judge) {
  const auto [end, witness] = partition.known_end(operation.invoked);
  judge.expect(offsets.answer.next >= end, {witness, &operation},
               "The offsets of {} leave out a message that had been acknowledged.",
               offsets.partition);
  judge.expect(offsets.answer.next <= partition.end, {&operation},
               "{} once reached offset {}, but in the end has only {} messages.", offsets.partition,
               offsets.answer.next, partition.end);
}

void check_read(const Operation& operation, const call::OffsetAt& search,
                const PartitionLedger& partition, Judge& judge) {
  // The first message that late is in this range, which is one offset if every timestamp is known.
  Offset lowest;
  Offset highest = partition.end;
  for (const auto& [offset, entry] : partition.entries) {
    if (!entry.timestamp) continue;
    if (*entry.timestamp >= search.time) {
      highest = offset;
      break;
    }
    lowest = offset + 1;
  }
  // An earlier offset is right if it was the end at the time, and a later one if it was the start.
  const auto [end, witness] = partition.known_end(operation.invoked);
  judge.expect(search.answer >= std::min(lowest, end) &&
                   search.answer <= std::max(highest, partition.most_removed(operation.completed)),
               {witness, &operation},
               "A search by time in {} gave offset {}; the first message that late is at {}.",
               search.partition, search.answer, search.answer < lowest ? lowest : highest);
}

template <class Read>
void check_reads(const PartitionLedger& partition, Judge& judge) {
  for (const auto& [operation, read] : partition.answered<Read>()) {
    check_read(*operation, *read, partition, judge);
  }
}

/// A request's sequence is its place in the partition's order, under every owner.
void check_sequences(const Evidence& evidence, Judge& judge) {
  std::map<std::pair<PartitionId, Sequence>, const Report*> first;
  const auto written = [](const Report* report) {
    return std::get_if<trace::Written>(&report->event);
  };
  for (const Report& report : evidence.reports) {
    const trace::Written* write = written(&report);
    if (write == nullptr) continue;
    const Report* earlier =
        first.try_emplace({write->expected.partition, write->sequence}, &report).first->second;
    judge.expect(written(earlier)->index == write->index, {earlier, &report},
                 "Two requests to partition={} got sequence {}.", write->expected.partition,
                 write->sequence);
  }
}

}  // namespace

void check_ordering(const Case& run, Judge& judge) {
  for (const PartitionLedger& partition : run.ledger.partitions) {
    check_log(partition, judge);
    check_writers(partition, judge);
    check_reads<call::Fetch>(partition, judge);
    check_reads<call::Take>(partition, judge);
    check_reads<call::Peek>(partition, judge);
    check_reads<call::Offsets>(partition, judge);
    check_reads<call::OffsetAt>(partition, judge);
  }
  check_placement(run.ledger, judge);
  check_sequences(run.evidence, judge);
}

}  // namespace weir::sim
