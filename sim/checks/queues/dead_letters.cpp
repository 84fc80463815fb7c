// A message that has used up its deliveries reaches each destination that is bound to its queue's
// dead-letter topic exactly once, intact and in the order of death. It stays until one is.

#include <algorithm>
#include <charconv>
#include <tuple>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

constexpr std::string_view kDeadPrefix = "$dead/";

StreamName origin_of(const PartitionLedger& lease_owner, const Message& letter) {
  return {lease_owner.name.stream.namespace_name, letter.topic.substr(kDeadPrefix.size())};
}

bool tells_of_death(const Header& header) {
  return header.name == "weir-topic" || header.name == "weir-deliveries";
}

/// The message as it was published, but for the id and any headers of these two names, and how many
/// tries it had in the queue where it died last.
std::optional<std::pair<Message, std::uint32_t>> unwrap(Message letter) {
  std::vector<Header>& headers = letter.headers;
  if (headers.size() < 2) return std::nullopt;
  const Header& topic = headers[headers.size() - 2];
  const std::string count = headers.back().value.value_or("");
  std::uint32_t deliveries = 0;
  std::from_chars(count.data(), count.data() + count.size(), deliveries);
  if (topic.name != "weir-topic" || !topic.value || headers.back().name != "weir-deliveries") {
    return std::nullopt;
  }
  letter.topic = *topic.value;
  headers.resize(headers.size() - 2);
  return std::pair(std::move(letter), deliveries);
}

bool is_intact(const Ledger& ledger, const Message& letter) {
  auto inner = unwrap(letter);
  if (!inner) return false;
  Message& message = inner->first;
  const std::vector<const Operation*>& publishes = ledger.publishes_of(message);
  if (publishes.empty()) return false;
  Message published = message_of(*publishes.front());
  std::erase_if(published.headers, tells_of_death);
  message.id = published.id;
  return same_data(message, published);
}

bool takes_letters_of(const PartitionLedger& lease_owner, const PartitionLedger& queue) {
  const StreamName& from = queue.name.stream;
  const auto binds = [&](const Era& era) {
    return era.binds(std::string(kDeadPrefix) + from.name);
  };
  return from.namespace_name == lease_owner.name.stream.namespace_name &&
         from != lease_owner.name.stream && std::ranges::any_of(lease_owner.timeline->eras, binds);
}

/// Whether the queue may have got this message as another queue's dead letter.
bool may_have_inherited(const Case& run, const PartitionLedger& queue, const Message& message) {
  return std::ranges::any_of(run.queues, [&](const Leases& other) {
    const auto feeds_other = [&](const Leases& third) {
      return takes_letters_of(*other.queue, *third.queue);
    };
    return takes_letters_of(queue, *other.queue) &&
           other.rules({}, kNever).least_deliveries < UINT32_MAX &&
           (!run.ledger.possible_sources(*other.queue, message).empty() ||
            std::ranges::any_of(run.queues, feeds_other));
  });
}

/// The messages that can have become this dead letter.
struct Candidates {
  /// The queue itself may have got it as a dead letter, any number of times.
  bool unbounded = false;
  std::size_t count = 0;
  /// Set if the data was stored just once, and workers saw it.
  const Job* only = nullptr;
  std::uint32_t least_deliveries = UINT32_MAX;
};

Candidates candidates_for(const Case& run, const StreamName& origin, const Message& message) {
  Candidates found;
  std::size_t stored = 0;
  for (const Leases& leases : run.queues) {
    const PartitionLedger& queue = *leases.queue;
    if (queue.name.stream != origin) continue;
    found.unbounded = found.unbounded || may_have_inherited(run, queue, message);
    found.least_deliveries =
        std::min(found.least_deliveries, leases.rules({}, kNever).least_deliveries);
    std::size_t here = run.ledger.possible_sources(queue, message).size();
    stored += here;
    for (const auto& [offset, job] : leases.jobs) {
      if (job.leases.empty()) continue;
      const Message& held = job.leases.front().delivery->message;
      if (token_of(held) != token_of(message) || held.topic != message.topic) continue;
      found.only = &job;
      if (job.confirmed_ack() != nullptr && here > 0) --here;
    }
    found.count += here;
  }
  if (stored != 1 || found.unbounded) found.only = nullptr;
  return found;
}

class LeaseOwnerCheck {
 public:
  LeaseOwnerCheck(const Case& run, Judge& judge) : run_(run), judge_(judge) {}

  void check(const PartitionLedger& lease_owner) {
    latest_.clear();
    for (const auto& [offset, entry] : lease_owner.entries) {
      if (is_dead_letter(*entry.message)) check_letter(lease_owner, offset, entry);
    }
  }

 private:
  void check_letter(const PartitionLedger& lease_owner, Offset offset, const Entry& entry) {
    const Message& letter = *entry.message;
    const StreamName origin = origin_of(lease_owner, letter);
    judge_.expect(std::ranges::count_if(letter.headers, tells_of_death) <= 2, {entry.witness},
                  "The dead letter at offset {} of {} still has the headers of an earlier death.",
                  offset, lease_owner.name);
    judge_.expect(is_intact(run_.ledger, letter) && origin != lease_owner.name.stream,
                  {entry.witness},
                  "Offset {} of {} is not the dead letter of a message of another queue.", offset,
                  lease_owner.name);
    const auto [message, deliveries] = unwrap(letter).value();
    const Candidates candidates = candidates_for(run_, origin, message);
    const Lease* last = candidates.only != nullptr ? &candidates.only->leases.back() : nullptr;
    const Operation* take = last != nullptr ? last->take : nullptr;
    const std::size_t copies =
        candidates.unbounded
            ? 0
            : ++copies_[{lease_owner.name.stream, lease_owner.life, origin, token_of(letter)}];
    judge_.expect(copies <= candidates.count, {take, entry.witness},
                  "Offset {} of {} is dead letter number {} of {}, more than can have died in {}.",
                  offset, lease_owner.name, copies, token_of(letter), origin);
    judge_.expect(deliveries >= candidates.least_deliveries &&
                      (last == nullptr || deliveries >= last->delivery->deliveries),
                  {take, entry.witness}, "{} is said to have died in {} after {} deliveries.",
                  token_of(letter), origin, deliveries);
    if (last == nullptr) return;
    const Operation*& latest = latest_[origin];
    const Settlement* nack = candidates.only->find(Reply::nack, serial_of(*last->delivery));
    // Otherwise it had another try, which no worker saw.
    const bool fatal =
        last->delivery->deliveries == deliveries &&
        candidates.only->find(Reply::give_back, serial_of(*last->delivery)) == nullptr;
    if (latest != nullptr && fatal && nack != nullptr && nack->confirmed &&
        nack->request->delay == Duration{} && has_one_era(origin)) {
      judge_.expect(nack->operation->completed > latest->invoked, {nack->operation, latest},
                    "{} holds the dead letters of {} against the order of their deaths.",
                    lease_owner.name, origin);
    }
    if (latest == nullptr || take->invoked > latest->invoked) latest = take;
  }

  /// Otherwise a message may die by a later change of the limit, and not with its last nack.
  [[nodiscard]] bool has_one_era(const StreamName& queue) const {
    return run_.evidence.destinations.at(queue).eras.size() == 2;
  }

  const Case& run_;
  Judge& judge_;
  std::map<std::tuple<StreamName, Life, StreamName, std::string_view>, std::size_t> copies_;
  /// By queue, the latest take that gave out a message whose dead letter has been gone through.
  std::map<StreamName, const Operation*> latest_;
};

/// What one destination has of one queue's dead letters.
struct Haul {
  std::uint64_t letters = 0;
  bool fully_known = true;
  bool bound_throughout = false;
};

std::map<std::pair<StreamName, Life>, Haul> hauls_from(const Case& run, const Leases& leases) {
  const StreamName& origin = leases.queue->name.stream;
  const std::string topic = std::string(kDeadPrefix) + origin.name;
  const auto binds = [&](const Era& era) { return era.binds(topic); };
  const auto is_take = [](const Operation& each) {
    return std::holds_alternative<call::Take>(each.call);
  };
  const auto first_take = std::ranges::find_if(run.evidence.history, is_take);
  const Moment start = first_take == run.evidence.history.end() ? kNever : first_take->invoked;
  std::map<std::pair<StreamName, Life>, Haul> hauls;
  for (const PartitionLedger& lease_owner : run.ledger.partitions) {
    const StreamName& name = lease_owner.name.stream;
    if (name.namespace_name != origin.namespace_name || name == origin) continue;
    if (std::ranges::none_of(lease_owner.timeline->eras, binds)) continue;
    Haul& haul = hauls[{name, lease_owner.life}];
    haul.letters += std::ranges::count_if(lease_owner.entries, [&](const auto& entry) {
      return entry.second.message->topic == topic;
    });
    haul.fully_known &= lease_owner.fully_known();
    haul.bound_throughout = std::ranges::all_of(lease_owner.timeline->during(start, kNever), binds);
  }
  return hauls;
}

void check_totals(const Case& run, const Leases& leases, Judge& judge) {
  const PartitionLedger& queue = *leases.queue;
  const QueueCounts& counts = std::get<call::Count>(queue.drained->call).answer;
  Haul all;
  for (const auto& [lease_owner, haul] : hauls_from(run, leases)) {
    all.letters += haul.letters;
    all.fully_known &= haul.fully_known;
    // An earlier queue of this name may have sent more.
    const bool too_many = queue.life == Life(1) &&
                          haul.letters > counts.dead_lettered + counts.parked + counts.purged;
    const bool too_few =
        haul.fully_known && haul.bound_throughout && haul.letters < counts.dead_lettered;
    judge.expect(!too_many && !too_few, {queue.drained},
                 "{} has {} dead letters of {}, which has sent {}.", lease_owner.first,
                 haul.letters, queue.name.stream, counts.dead_lettered);
  }
  judge.expect(!all.fully_known || all.letters >= counts.dead_lettered, {queue.drained},
               "{} has let go of {} dead letters, but streams and queues have only {}.",
               queue.name.stream, counts.dead_lettered, all.letters);
}

}  // namespace

void check_dead_letters(const Case& run, Judge& judge) {
  LeaseOwnerCheck lease_owners(run, judge);
  for (const PartitionLedger& partition : run.ledger.partitions) lease_owners.check(partition);
  for (const Leases& leases : run.queues) {
    if (leases.queue->drained != nullptr) check_totals(run, leases, judge);
  }
}

}  // namespace weir::sim
