#include "sim/checks/streams/ledger.h"

#include <algorithm>

namespace weir::sim {
namespace {

Moment completion(const Acknowledged& entry) { return entry.operation->completed; }

bool reaches(const Operation& operation, const PartitionLedger& partition) {
  return partition.timeline->reaches(operation, partition.life);
}

bool names(const Operation& operation, const PartitionName& partition) {
  const auto compare = [&](const auto& request) {
    if constexpr (requires { request.partition; }) {
      return request.partition == partition;
    } else if constexpr (requires { request.queue; }) {
      return request.queue == partition.stream;
    } else {
      return false;
    }
  };
  return std::visit(compare, operation.call);
}

void note_read(PartitionLedger& partition, const StoredMessage& seen, const Operation* witness) {
  partition.entries.try_emplace(seen.offset, Entry{&seen.message, seen.timestamp, witness});
}

void add_call(PartitionLedger& partition, const Operation& operation) {
  if (!names(operation, partition.name) || !reaches(operation, partition)) return;
  if (partition.timeline->reaches_other(operation, partition.life)) {
    return partition.doubtful.push_back(&operation);
  }
  partition.operations.push_back(&operation);
  const auto note = [&]<class Request>(const Request& request) {
    if constexpr (call::kReadsMessages<Request>) {
      for (const StoredMessage& seen : request.answer) note_read(partition, seen, &operation);
    }
  };
  std::visit(note, operation.call);
}

void find_records(PartitionLedger& partition) {
  std::vector<Acknowledged> entries = partition.acknowledged;
  std::ranges::sort(entries, {}, completion);
  for (const Acknowledged& entry : entries) {
    if (partition.records.empty() || entry.stored.offset > partition.records.back().stored.offset) {
      partition.records.push_back(entry);
    }
  }
}

}  // namespace

std::vector<const DestinationPlan*> PartitionLedger::settings(Moment from, Moment to) const {
  std::vector<const DestinationPlan*> found;
  for (const Era& era : timeline->during(from, to)) {
    if (era.settings && era.life == life) found.push_back(&*era.settings);
  }
  return found;
}

const Acknowledged* PartitionLedger::furthest_before(Moment moment) const {
  const auto later = std::ranges::lower_bound(records, moment, {}, completion);
  return later == records.begin() ? nullptr : &*std::prev(later);
}

std::pair<Offset, const Operation*> PartitionLedger::known_end(Moment moment) const {
  const Acknowledged* furthest = furthest_before(moment);
  if (furthest == nullptr) return {Offset(0), nullptr};
  return {furthest->stored.offset + 1, furthest->operation};
}

Offset PartitionLedger::most_removed(Moment moment) const {
  const auto removes = [](const DestinationPlan* plan) {
    return plan->options.retention > Duration{} || plan->options.max_bytes > 0;
  };
  if (std::ranges::none_of(settings({}, moment), removes)) return Offset(0);
  Offset most = kNoEnd;
  for (const auto& [operation, offsets] : answered<call::Offsets>()) {
    if (operation->invoked > moment) most = std::min(most, offsets->answer.earliest);
  }
  return most;
}

Ledger::Ledger(const Evidence& evidence) {
  for (const auto& [name, timeline] : evidence.destinations) {
    add_partitions(evidence, name, timeline);
  }
  for (const Operation& operation : evidence.history) {
    if (const auto* publish = std::get_if<call::Publish>(&operation.call)) {
      add_publish(operation, *publish);
    } else {
      for (PartitionLedger& partition : partitions) add_call(partition, operation);
    }
  }
  for (PartitionLedger& partition : partitions) {
    find_records(partition);
    attribute(partition);
  }
}

void Ledger::add_partitions(const Evidence& evidence, const StreamName& name,
                            const Timeline& timeline) {
  Life life;
  for (const Era& era : timeline.eras) {
    if (!era.settings || std::exchange(life, era.life) == era.life) continue;
    for (std::uint32_t index = 0; index < era.settings->options.partitions; ++index) {
      PartitionLedger& partition =
          partitions.emplace_back(PartitionLedger{{name, index}, life, &timeline, &*era.settings});
      if (life != timeline.eras.back().life) continue;
      if (const auto read = evidence.logs.find(partition.name); read != evidence.logs.end()) {
        partition.remains = &read->second;
        partition.end = read->second.next();
        for (const StoredMessage& seen : read->second.messages) note_read(partition, seen, nullptr);
      } else if (const auto last = evidence.drained.find(name); last != evidence.drained.end()) {
        partition.drained = last->second;
        partition.end = Offset(total_of(std::get<call::Count>(last->second->call).answer));
      }
    }
  }
}

void Ledger::add_publish(const Operation& operation, const call::Publish& publish) {
  publishes_[token_of(publish.message)].push_back(&operation);
  for (PartitionLedger& partition : partitions) {
    const StreamName& stream = partition.name.stream;
    if (stream.namespace_name != publish.namespace_name) continue;
    if (!reaches(operation, partition)) continue;
    const bool certain = !partition.timeline->reaches_other(operation, partition.life);
    if (operation.completed == kNever) partition.unsettled.push_back(&operation);
    for (const Copy& copy : publish.answer.copies) {
      if (copy.destination != stream.name || copy.partition != partition.name.index) continue;
      const auto* stored = std::get_if<Stored>(&copy.outcome);
      if (const auto* refused = std::get_if<Refused>(&copy.outcome)) {
        if (certain) partition.refused.emplace_back(&operation, &refused->error);
      } else if (stored != nullptr && certain) {
        partition.acknowledged.push_back({&operation, &publish.message, *stored});
      } else {
        partition.unsettled.push_back(&operation);
      }
    }
  }
}

void Ledger::attribute(PartitionLedger& partition) const {
  for (const auto& [operation, message, stored] : partition.acknowledged) {
    Entry& entry =
        partition.entries.try_emplace(stored.offset, Entry{message, {}, operation}).first->second;
    if (!stored.replayed) entry.author = operation;
  }
  for (auto& [offset, entry] : partition.entries) {
    if (is_dead_letter(*entry.message)) continue;
    entry.sources = possible_sources(partition, *entry.message);
    if (entry.author == nullptr && entry.sources.size() == 1) entry.author = entry.sources.front();
  }
}

const std::vector<const Operation*>& Ledger::publishes_of(const Message& message) const {
  const auto found = publishes_.find(token_of(message));
  return found == publishes_.end() ? none_ : found->second;
}

std::vector<const Operation*> Ledger::possible_sources(const PartitionLedger& partition,
                                                       const Message& message) const {
  const StreamName& stream = partition.name.stream;
  const auto may_be_stored = [&](const Copy& copy) {
    return copy.destination == stream.name && !std::holds_alternative<Refused>(copy.outcome);
  };
  std::vector<const Operation*> sources;
  for (const Operation* operation : publishes_of(message)) {
    const auto& publish = std::get<call::Publish>(operation->call);
    if (publish.namespace_name != stream.namespace_name) continue;
    const bool sent =
        operation->completed == kNever || std::ranges::any_of(publish.answer.copies, may_be_stored);
    if (sent && reaches(*operation, partition)) sources.push_back(operation);
  }
  return sources;
}

const Message& message_of(const Operation& publish) {
  return std::get<call::Publish>(publish.call).message;
}

const Copy* copy_for(const call::Publish& publish, const StreamName& stream) {
  if (publish.namespace_name != stream.namespace_name) return nullptr;
  const auto found = std::ranges::find(publish.answer.copies, stream.name, &Copy::destination);
  return found == publish.answer.copies.end() ? nullptr : &*found;
}

bool same_data(const Message& a, const Message& b) {
  return a.topic == b.topic && a.payload == b.payload && a.key == b.key && a.id == b.id &&
         a.headers == b.headers;
}

bool is_dead_letter(const Message& message) { return message.topic.starts_with("$dead/"); }

std::uint64_t total_of(const QueueCounts& counts) {
  return counts.ready + counts.leased + counts.delayed + counts.parked + counts.acknowledged +
         counts.dead_lettered + counts.dropped + counts.purged;
}

std::size_t most_bytes_of(const Message& message) {
  constexpr std::size_t kFraming = 96;
  constexpr std::size_t kHeaderFraming = 16;
  const auto size = [](const std::optional<std::string>& text) { return text ? text->size() : 0; };
  std::size_t bytes = kFraming + message.topic.size() + size(message.payload) + size(message.key) +
                      size(message.id);
  for (const Header& header : message.headers) {
    bytes += kHeaderFraming + header.name.size() + size(header.value);
  }
  return bytes;
}

}  // namespace weir::sim
