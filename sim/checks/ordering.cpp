// Each partition has one order without gaps. Every reader sees it, and it respects each task's
// order of calls and real time.

#include <algorithm>
#include <tuple>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

void check_log(const PartitionName& name, const Log& log, Judge& judge) {
  for (std::size_t at = 0; at < log.size(); ++at) {
    judge.expect(log[at].offset.value == at && log[at].message.partition == name.index, {},
                 "Message number {} of {} claims another place, offset {}.", at, name,
                 log[at].offset);
    judge.expect(at == 0 || log[at - 1].timestamp <= log[at].timestamp, {},
                 "The timestamp goes back at offset {} of {}.", at, name);
  }
}

/// The publish that stored each offset, or null where repeats leave that open.
std::vector<const Operation*> authors(const Ledger& ledger, const PartitionName& name,
                                      const PartitionLedger& partition) {
  std::vector<const Operation*> found;
  for (const StoredMessage& stored : *partition.log) {
    const auto sources = ledger.possible_sources(name.stream, token_of(stored.message));
    found.push_back(sources.size() == 1 ? sources.front() : nullptr);
  }
  for (const auto& [operation, message, stored] : partition.acknowledged) {
    if (!stored.replayed && stored.offset.value < found.size())
      found[stored.offset.value] = operation;
  }
  return found;
}

void check_writers(const Ledger& ledger, const PartitionName& name,
                   const PartitionLedger& partition, Judge& judge) {
  std::map<std::string_view, const Operation*> latest;
  Offset offset;
  for (const Operation* author : authors(ledger, name, partition)) {
    if (author != nullptr) {
      const Operation* previous = std::exchange(latest[author->task], author);
      judge.expect(previous == nullptr || previous->invoked < author->invoked, {author, previous},
                   "Two messages of task {} are stored in {} against the order of its calls.",
                   author->task, name);
      if (const Acknowledged* earlier = partition.furthest_before(author->invoked)) {
        judge.expect(earlier->stored.offset < offset, {earlier->operation, author},
                     "Offset {} of {} was published after a later one had been acknowledged.",
                     offset, name);
      }
    }
    ++offset;
  }
}

/// A message goes to the partition it names, else to one fixed by its key, else by its topic.
void check_placement(const Ledger& ledger, Judge& judge) {
  using Choice = std::tuple<StreamName, bool, std::string_view>;
  std::map<Choice, std::pair<std::uint32_t, const Operation*>> chosen;
  for (const auto& [name, partition] : ledger.partitions) {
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

/// The first offset that was not yet known to be acknowledged when the operation began.
std::pair<Offset, const Operation*> known_end(const PartitionLedger& partition,
                                              const Operation& operation) {
  const Acknowledged* furthest = partition.furthest_before(operation.invoked);
  if (furthest == nullptr) return {Offset(0), nullptr};
  return {furthest->stored.offset + 1, furthest->operation};
}

void check_read(const Operation& operation, const call::Fetch& fetch,
                const PartitionLedger& partition, Judge& judge) {
  const Log& log = *partition.log;
  Offset offset = fetch.from;
  for (const StoredMessage& seen : fetch.answer) {
    judge.expect(seen.offset == offset, {&operation},
                 "A fetch from {} gave offset {} in place of {}.", fetch.partition, seen.offset,
                 offset);
    judge.expect(offset.value < log.size() && log[offset.value].message == seen.message &&
                     log[offset.value].timestamp == seen.timestamp,
                 {&operation}, "A reader saw {} at offset {} of {}, which is not there in the end.",
                 token_of(seen.message), offset, fetch.partition);
    ++offset;
  }
}

void check_read(const Operation& operation, const call::Offsets& offsets,
                const PartitionLedger& partition, Judge& judge) {
  const auto [end, witness] = known_end(partition, operation);
  judge.expect(
      offsets.answer.earliest == Offset(0) && offsets.answer.next >= end, {witness, &operation},
      "The offsets of {} leave out a message that had been acknowledged.", offsets.partition);
  judge.expect(offsets.answer.next.value <= partition.log->size(), {&operation},
               "{} once reached offset {}, but in the end has only {} messages.", offsets.partition,
               offsets.answer.next, partition.log->size());
}

void check_read(const Operation& operation, const call::OffsetAt& search,
                const PartitionLedger& partition, Judge& judge) {
  const Log& log = *partition.log;
  const auto reached = [&](const StoredMessage& stored) { return stored.timestamp >= search.time; };
  const Offset first(static_cast<std::uint64_t>(std::ranges::find_if(log, reached) - log.begin()));
  // An earlier offset is right if it was the end of the partition at the time.
  const auto [end, witness] = known_end(partition, operation);
  judge.expect(search.answer <= first && search.answer >= std::min(first, end),
               {witness, &operation},
               "A search by time in {} gave offset {}; the first message that late is at {}.",
               search.partition, search.answer, first);
}

template <class Read>
void check_reads(const Case& run, Judge& judge) {
  for (const Operation& operation : run.evidence.history) {
    const Read* read = operation.answered_as<Read>();
    if (read == nullptr) continue;
    const auto found = run.ledger.partitions.find(read->partition);
    if (found != run.ledger.partitions.end()) check_read(operation, *read, found->second, judge);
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
                 "Two requests to partition {} got sequence {}.", write->expected.partition,
                 write->sequence);
  }
}

}  // namespace

void check_ordering(const Case& run, Judge& judge) {
  for (const auto& [name, partition] : run.ledger.partitions) {
    check_log(name, *partition.log, judge);
    check_writers(run.ledger, name, partition, judge);
  }
  check_placement(run.ledger, judge);
  check_reads<call::Fetch>(run, judge);
  check_reads<call::Offsets>(run, judge);
  check_reads<call::OffsetAt>(run, judge);
  check_sequences(run.evidence, judge);
}

}  // namespace weir::sim
