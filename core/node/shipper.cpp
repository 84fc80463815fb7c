#include "core/node/shipper.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/base/assert.h"
#include "core/routing/layout.h"

// Why each record reaches each bound partition once, and in order.
//
//   source's leader                        each member of a bound partition
//     | -- BatchOffered ----------------> |  its leader logs the batch
//     | <- BatchTaken: last applied ----- |
//     | logs `Shipped` once all have it
//
// A record's number is replicated state, and its content decides its partitions. A receiver stores
// the last number that it has taken from each source together with the messages, and skips anything
// at or below that number. Offers may therefore be lost or repeated, and a new leader simply begins
// again at the first record that is left.
//
// A stream may be given more partitions, so the source's log also says by which numbers of them
// each record goes (`partition::Relayout`). A record whose id counts goes by the present numbers
// instead, as a publish does: it is dropped if one of its key's earlier partitions remembers the
// id, and those refuse it once they know of the new ones (core/routing/sender_look_back.cpp).
//
// A round is routed by bindings that the catalog confirmed after its records were emitted, so no
// destination that was bound before then is missed. A destination that is full or out of reach goes
// on in a cursor of its own, and keeps no other back. Its records stay until it has them, and the
// others leave out of turn.
//
// Live subscribers get their copy when the main cursor has passed the record, with no such
// guarantee.

namespace weir::node {
namespace {

using partition::OutboxRecord;
using partition::RecordNumber;

constexpr int kOffersBeforeOwnCursor = 8;
constexpr int kMaxTicksBetweenOffers = 16;

std::string_view topic_in(const Bytes& run) {
  MessageView message;
  Decoder{run}(message);
  return message.topic;
}

/// The run's messages for each of a destination's partitions.
std::map<std::size_t, Bytes> shares_of(const Bytes& run, const routing::Layout& layout) {
  if (layout.partitions == 1) return {{0, run}};
  std::map<std::size_t, std::string> runs;
  Decoder decoder(run);
  for (std::size_t at = 0, end = 0; at < run.size(); at = end) {
    end = wire::end_of_message(run.view(), at);
    MessageView message;
    decoder(message);
    runs[layout.home_of(message.key.value_or(message.topic))].append(
        run.view().substr(at, end - at));
  }
  std::map<std::size_t, Bytes> shares;
  for (auto& [place, share] : runs) shares.emplace(place, Bytes(std::move(share)));
  return shares;
}

bool ids_count_in(const partition::Replica& source) {
  return source.machine().timers().has_value();
}

}  // namespace

Shipper::Shipper(const partition::Context& context, const CatalogView& view,
                 const Replicas& replicas, LatestBindings& latest_bindings, Events events)
    : context_(context),
      view_(view),
      replicas_(replicas),
      latest_bindings_(latest_bindings),
      events_(std::move(events)),
      advance_(context.environment.tasks, [this] { advance_woken(); }) {}

partition::Replica* Shipper::shipping(GroupId group) const {
  partition::Replica* replica = replicas_.find(group);
  const bool leads = replica != nullptr && replica->leads() && !replica->ownership().frozen;
  return leads && !replica->shell().outbox().empty() ? replica : nullptr;
}

void Shipper::wake(GroupId group) {
  woken_.insert(group);
  advance_.request();
}

void Shipper::tick() {
  for (const auto& [group, source] : sources_) wake(group);
}

void Shipper::advance_woken() {
  for (const GroupId group : std::exchange(woken_, {})) {
    partition::Replica* replica = shipping(group);
    if (replica == nullptr) {
      sources_.erase(group);
      continue;
    }
    Source& source = sources_[group];
    if (const auto* owner = view_.fresh() ? view_.owner_of(replica->partition()) : nullptr) {
      advance(*replica, source, *owner->name);
    }
  }
}

const Shipper::Bindings& Shipper::bindings_in(const std::string& namespace_name) {
  const catalog::Catalog& catalog = *view_.catalog();
  if (std::exchange(indexed_, catalog.bindings) != catalog.bindings) bindings_.clear();
  const auto [place, added] = bindings_.try_emplace(namespace_name);
  Bindings& bindings = place->second;
  if (!added) return bindings;
  for (const auto& [name, destination] : catalog::destinations_in(catalog, namespace_name)) {
    for (const std::string& filter : destination.options.bindings) {
      bindings.index.add(filter, bindings.names.size());
    }
    bindings.names.push_back(name);
  }
  return bindings;
}

std::vector<const wire::DestinationName*> Shipper::bound_to(const wire::DestinationName& source,
                                                            std::string_view topic) {
  const Bindings& bindings = bindings_in(source.namespace_name);
  std::vector<const wire::DestinationName*> bound;
  for (const routing::FilterIndex::Target target : bindings.index.match(topic)) {
    if (bindings.names[target] != source) bound.push_back(&bindings.names[target]);
  }
  return bound;
}

void Shipper::advance(partition::Replica& replica, Source& source,
                      const wire::DestinationName& name) {
  const partition::Outbox& outbox = replica.shell().outbox();
  const CatalogVersion bindings = view_.catalog()->bindings;
  // A purge removes records that have not been shipped, and those that left out of turn leave gaps.
  bool overtaken = false;
  for (auto& [cursor_name, cursor] : source.cursors) {
    if (cursor.round && cursor.round->records.empty()) continue;
    overtaken |= cursor.round && cursor.round->records.front().number <= outbox.shipped();
    cursor.after = std::max(cursor.after, outbox.shipped());
  }
  if (std::exchange(source.bindings, bindings) != bindings || overtaken) source.cursors.clear();
  const std::optional<std::string> awaited = outbox.awaited_topic();
  if (awaited && bound_to(name, *awaited).empty()) return;
  if (source.cursors.empty()) source.cursors[""].after = outbox.shipped();

  for (auto next = source.cursors.begin(); next != source.cursors.end();) {
    advance(replica, source, name, next->first);
    const bool caught_up = next != source.cursors.begin() &&
                           next->second.after >= source.cursors.begin()->second.after;
    next = caught_up ? source.cursors.erase(next) : std::next(next);
  }
  partition::Shipped shipped{outbox.latest(), {}, outbox.latest()};
  for (const auto& [cursor_name, cursor] : source.cursors) {
    shipped.last = std::min(shipped.last, std::max(cursor.after, outbox.shipped()));
    if (!cursor_name.empty()) {
      shipped.behind.push_back(cursor_name);
      shipped.foremost = source.cursors.begin()->second.after;
    }
    if (cursor.round && cursor.round->refused && !cursor_name.empty()) {
      shipped.full_queue = cursor_name;
    } else {
      shipped.others = std::min(shipped.others, cursor.after);
    }
  }
  if (shipped.full_queue.empty()) shipped.others = {};
  partition::Shipped logged = replica.shell().shipped();
  logged.last = outbox.shipped();
  // The latest record stays, so that no cursor is ever beyond it.
  const auto kept = source.spent.lower_bound(outbox.latest());
  std::copy_if(source.spent.begin(), kept, std::back_inserter(shipped.spent),
               [&shipped](RecordNumber number) { return number > shipped.last; });
  source.spent.erase(source.spent.begin(), kept);
  if (shipped != logged) replica.propose(std::move(shipped));
}

void Shipper::advance(const partition::Replica& replica, Source& source,
                      const wire::DestinationName& name, const std::string& cursor_name) {
  Cursor& cursor = source.cursors.at(cursor_name);
  const bool main = cursor_name.empty();
  const RecordNumber end =
      main ? replica.shell().outbox().latest() : source.cursors.begin()->second.after;
  if (!cursor.round) {
    if (cursor.after < end && context_.now() >= cursor.next_read) read(replica, cursor);
    return;
  }
  Round& round = *cursor.round;
  if (!round.bindings || *round.bindings > source.bindings) return;
  Recipients recipients = lacking(replica, source, name, cursor_name);
  if (!recipients.empty() && (!main || (!round.refused && round.offers < kOffersBeforeOwnCursor))) {
    return offer(replica, round, std::move(recipients));
  }
  for (const auto& [id, recipient] : recipients) {
    context_.tracer.probe(Probe::receiver_fell_behind);
    Cursor& own = source.cursors[*recipient.destination];
    own.after = cursor.after;
    own.round = Round{round.records, round.bindings};
  }
  if (main) fan_out(source, name.namespace_name, round);
  const auto lags = [&source](const wire::DestinationName* bound) {
    return source.cursors.contains(bound->name);
  };
  for (const OutboxRecord& record : round.records) {
    if (!main || source.cursors.size() == 1) break;
    if (record.run.empty() || std::ranges::none_of(bound_to(name, topic_in(record.run)), lags))
      source.spent.insert(record.number);
  }
  cursor.after = round.records.back().number;
  cursor.round.reset();
  wake(replica.group());
}

void Shipper::read(const partition::Replica& replica, Cursor& cursor) {
  cursor.round = Round();
  const auto give_up = [this, &cursor] {
    cursor.round.reset();
    cursor.next_read = context_.now() + context_.tick;
  };
  const auto confirmed = [=, this, &cursor,
                          group = replica.group()](std::optional<CatalogVersion> latest) {
    if (!latest) return give_up();
    cursor.round->bindings = latest;
    wake(group);
  };
  replica.shell().outbox().read(
      cursor.after, context_.caps.outbox_round_bytes,
      cursor.lifetime.guard([=, this, &cursor](Result<std::vector<OutboxRecord>> records) {
        if (!records) return give_up();
        WEIR_ASSERT(!records->empty() && records->front().number > cursor.after);
        cursor.round->records = std::move(*records);
        latest_bindings_.known() ? confirmed(view_.catalog()->bindings)
                                 : latest_bindings_.ask()->then(cursor.lifetime.guard(confirmed));
      }));
}

Shipper::Recipients Shipper::lacking(const partition::Replica& replica, const Source& source,
                                     const wire::DestinationName& name,
                                     const std::string& cursor_name) {
  Recipients recipients;
  const Round& round = source.cursors.at(cursor_name).round.value();
  for (const OutboxRecord& record : round.records) {
    if (record.run.empty()) continue;
    for (const wire::DestinationName* bound : bound_to(name, topic_in(record.run))) {
      if (cursor_name.empty() ? source.cursors.contains(bound->name) : bound->name != cursor_name)
        continue;
      share_out(replica, source, round, record, {bound, &view_.catalog()->destinations.at(*bound)},
                recipients);
    }
  }
  return recipients;
}

void Shipper::share_out(const partition::Replica& replica, const Source& source, const Round& round,
                        const OutboxRecord& record, const catalog::Owner& bound,
                        Recipients& recipients) {
  const std::vector<catalog::Partition>& partitions = bound.destination->partitions;
  MessageView message;
  if (ids_count_in(replica)) Decoder{record.run}(message);
  const std::vector<std::uint32_t> counts = bound.destination->partitions_until(
      message.id ? view_.catalog()->version : replica.shell().layout_of(record.number));
  const routing::Layout layout{counts.back(), std::span(counts).first(counts.size() - 1)};
  const auto recipient = [&](std::size_t place) -> Recipient& {
    const catalog::Partition& partition = partitions[place];
    return recipients
        .try_emplace(partition.id,
                     Recipient{&bound.name->name, &partition, {replica.partition(), {}}})
        .first->second;
  };
  const std::vector<std::uint32_t> homes =
      message.id ? layout.earlier_homes_of(message.key.value_or(message.topic))
                 : std::vector<std::uint32_t>();
  for (auto& [place, run] : shares_of(record.run, layout)) {
    const auto taken = source.taken.find(partitions[place].id);
    if (taken != source.taken.end() && taken->second >= record.number) continue;
    bool repeat = false;
    for (const std::uint32_t home : homes) {
      if (const auto known = round.known_ids.find({partitions[home].id, record.number});
          known != round.known_ids.end()) {
        repeat = repeat || known->second;
        continue;
      }
      recipient(place).held = true;
      // An earlier record that it has yet to take may have the same id.
      if (Recipient& earlier = recipient(home); !earlier.held && earlier.batch.runs.empty()) {
        earlier.sought.partitions = layout.partitions;
        earlier.sought.ids.emplace(record.number, *message.id);
      }
    }
    if (repeat || recipient(place).held) continue;
    if (message.id) recipient(place).batch.partitions = layout.partitions;
    recipient(place).batch.runs.emplace_back(record.number, std::move(run));
  }
}

void Shipper::offer(const partition::Replica& replica, Round& round, Recipients recipients) {
  if (context_.now() < round.next_offer) return;
  // Offers back off, since a destination may be out of reach for long. A full queue is asked often.
  // Until a receiver takes something, each further offer has one record: whole batches, again and
  // again, would crowd a narrow link so that no leader could be elected to take them.
  const bool brief = std::exchange(round.awaited, true) || round.refused;
  const int ticks = round.refused ? 2 : std::clamp(round.offers / 2, 1, kMaxTicksBetweenOffers);
  round.next_offer = context_.now() + context_.tick * ticks;
  round.offers = std::min(round.offers + 1, 2 * kMaxTicksBetweenOffers);
  for (auto& [id, recipient] : recipients) {
    if (brief && !recipient.batch.runs.empty()) recipient.batch.runs.resize(1);
    std::map<RecordNumber, std::string>& ids = recipient.sought.ids;
    if (brief && !ids.empty()) ids.erase(std::next(ids.begin()), ids.end());
    recipient.batch.ids_count = ids_count_in(replica);
    recipient.sought.from = replica.group();
    recipient.sought.to = recipient.partition->route();
    const catalog::Placement& group = recipient.partition->owner;
    for (const Member& member : group.members) {
      if (!ids.empty()) events_.send(member.node, recipient.sought);
      if (!recipient.batch.runs.empty())
        events_.send(member.node, BatchOffered{replica.group(), group.group, recipient.batch});
    }
  }
}

void Shipper::fan_out(Source& source, const std::string& namespace_name, const Round& round) {
  std::string run;
  for (const OutboxRecord& record : round.records) {
    if (record.live && record.number > source.fanned_out) run.append(record.run.view());
  }
  source.fanned_out = std::max(source.fanned_out, round.records.back().number);
  if (run.empty()) return;
  events_.fan_out({namespace_name, publisher_, ++live_sequence_, Bytes(std::move(run))});
}

void Shipper::on_offered(NodeId from, const BatchOffered& offered) {
  partition::Replica* replica = replicas_.find(offered.to);
  const partition::OutboxBatch& batch = offered.batch;
  if (replica == nullptr || !replica->machine().takes_runs() || batch.runs.empty()) return;
  const RecordNumber wanted = batch.runs.back().first;
  const Callback reply =
      lifetime_.guard([this, from, sender = offered.from, receiver = offered.to, id = batch.source,
                       wanted] { answer(from, sender, receiver, id, wanted); });
  const bool lacks = replica->shell().taken_from(batch.source) < wanted;
  if (lacks && replica->machine().room() > 0) {
    return replica->take(batch,
                         [&tasks = context_.environment.tasks, reply] { tasks.post(reply); });
  }
  reply();
}

void Shipper::answer(NodeId to, GroupId from, GroupId receiver, PartitionId source,
                     RecordNumber wanted) {
  const partition::Replica* replica = replicas_.find(receiver);
  if (replica == nullptr) return;
  const RecordNumber last = replica->shell().taken_from(source);
  const bool full = last < wanted && replica->leads() && replica->machine().room() == 0;
  events_.send(to, BatchTaken{from, replica->partition(), last, full});
}

Shipper::Round* Shipper::round_for(GroupId source, PartitionId receiver) {
  const auto found = sources_.find(source);
  const catalog::Owner* owner = view_.owner_of(receiver);
  if (found == sources_.end() || found->second.cursors.empty() || owner == nullptr) return nullptr;
  std::map<std::string, Cursor>& cursors = found->second.cursors;
  const auto own = cursors.find(owner->name->name);
  std::optional<Round>& round = (own != cursors.end() ? own : cursors.begin())->second.round;
  return round && round->offers > 0 ? &*round : nullptr;
}

void Shipper::on_taken(const BatchTaken& taken) {
  const auto source = sources_.find(taken.source);
  if (source == sources_.end() || view_.owner_of(taken.receiver) == nullptr) return;
  RecordNumber& known = source->second.taken[taken.receiver];
  if (taken.last < known) return;
  const bool progress = std::exchange(known, taken.last) < taken.last;
  Round* round = round_for(taken.source, taken.receiver);
  if (round == nullptr || (!progress && round->refused >= taken.full)) return;
  // A queue that has room again gets the rest at once.
  if (std::exchange(round->refused, taken.full) && !taken.full) round->next_offer = {};
  if (progress) round->awaited = false;
  wake(taken.source);
}

void Shipper::on_sought(NodeId from, const IdsSought& sought) {
  partition::Replica* replica = replicas_.find(sought.to.group);
  if (replica == nullptr || !replica->leads() ||
      replica->machine().partitions() < sought.partitions || sought.ids.empty()) {
    return;
  }
  const auto found = std::make_shared<IdsFound>(IdsFound{sought.from, replica->partition()});
  const Callback reply = lifetime_.guard([this, from, found] { events_.send(from, *found); });
  const Callback answered = after_calls(
      sought.ids.size(), [&tasks = context_.environment.tasks, reply] { tasks.post(reply); });
  for (const auto& [number, id] : sought.ids) {
    replica->query({sought.to, wire::ReceiptQuery{id}}, partition::SessionId(),
                   [found, answered, record = number](const wire::ResponseBody& response) {
                     const auto* given = std::get_if<wire::Answer>(&response);
                     const auto receipt = given != nullptr
                                              ? decode<std::optional<wire::Receipt>>(given->body)
                                              : std::nullopt;
                     if (receipt) found->known[record] = receipt->has_value();
                     answered();
                   });
  }
}

void Shipper::on_found(const IdsFound& found) {
  Round* round = round_for(found.source, found.receiver);
  if (round == nullptr) return;
  const std::size_t before = round->known_ids.size();
  for (const auto& [number, known] : found.known) {
    context_.tracer.probe(Probe::repeat_found_in_earlier_home, known);
    round->known_ids.try_emplace({found.receiver, number}, known);
  }
  if (round->known_ids.size() == before) return;
  round->next_offer = {};
  round->awaited = false;
  wake(found.source);
}

}  // namespace weir::node
