#include "core/node/shipper.h"

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/routing/topics.h"

// Why each parcel reaches each bound partition once, and in order.
//
//   source's leader                        each member of a bound partition
//     | -- ShipmentOffered ----------------> |  its leader logs the shipment
//     | <- ShipmentTaken: last applied ----- |
//     | logs `Shipped` once all have it
//
// A parcel's number is replicated state, and its content decides its partitions. A receiver stores
// the last number that it has taken from each source together with the messages, and skips anything
// at or below that number. Offers may therefore be lost or repeated, and a new leader simply begins
// again at the first parcel that is left.
//
// A round is routed by bindings that the catalog confirmed after its parcels were emitted, so no
// destination that was bound before then is missed. A destination that is full or out of reach goes
// on in a lane of its own, and keeps no other back. The parcels stay until the slowest has them.
//
// Live subscribers get their copy when the main lane has passed the parcel, with no such guarantee.

namespace weir::node {
namespace {

using partition::Parcel;
using partition::ParcelNumber;

constexpr int kOffersBeforeOwnLane = 8;
constexpr int kMaxTicksBetweenOffers = 16;

std::string_view topic_in(const Bytes& run) {
  wire::MessageView message;
  Decoder{run}(message);
  return message.topic;
}

/// The run's messages for each of a destination's partitions.
std::map<std::size_t, Bytes> shares_of(const Bytes& run, std::uint32_t partitions) {
  if (partitions == 1) return {{0, run}};
  std::map<std::size_t, std::string> runs;
  Decoder decoder(run);
  for (std::size_t at = 0, end = 0; at < run.size(); at = end) {
    end = wire::end_of_message(run.view(), at);
    wire::MessageView message;
    decoder(message);
    runs[routing::partition_of(message.key.value_or(message.topic), partitions)].append(
        run.view().substr(at, end - at));
  }
  std::map<std::size_t, Bytes> shares;
  for (auto& [place, share] : runs) shares.emplace(place, Bytes(std::move(share)));
  return shares;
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

std::vector<const wire::DestinationName*> Shipper::bound_to(const wire::DestinationName& source,
                                                            std::string_view topic) {
  const catalog::Catalog& catalog = *view_.catalog();
  if (std::exchange(indexed_, catalog.bindings) != catalog.bindings) bindings_.clear();
  const auto [place, added] = bindings_.try_emplace(source.namespace_name);
  Bindings& bindings = place->second;
  if (added) {
    for (const auto& [name, destination] :
         catalog::destinations_in(catalog, source.namespace_name)) {
      for (const std::string& filter : destination.options.bindings) {
        bindings.index.add(filter, bindings.names.size());
      }
      bindings.names.push_back(name);
    }
  }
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
  // A purge removes parcels that have not been shipped.
  const bool overtaken = std::ranges::any_of(
      source.lanes, [&outbox](const auto& each) { return each.second.after < outbox.shipped(); });
  if (std::exchange(source.bindings, bindings) != bindings || overtaken) source.lanes.clear();
  const std::optional<std::string> awaited = outbox.awaited_topic();
  if (awaited && bound_to(name, *awaited).empty()) return;
  if (source.lanes.empty()) source.lanes[""].after = outbox.shipped();

  for (auto next = source.lanes.begin(); next != source.lanes.end();) {
    advance(replica, source, name, next->first);
    const bool caught_up =
        next != source.lanes.begin() && next->second.after >= source.lanes.begin()->second.after;
    next = caught_up ? source.lanes.erase(next) : std::next(next);
  }
  partition::Shipped shipped{outbox.latest()};
  for (const auto& [lane_name, lane] : source.lanes) {
    shipped.last = std::min(shipped.last, lane.after);
    if (lane.round && lane.round->refused) shipped.full_queue = lane_name;
  }
  if (shipped.last > outbox.shipped() || shipped.full_queue != replica.shell().full_queue()) {
    replica.propose(std::move(shipped));
  }
}

void Shipper::advance(const partition::Replica& replica, Source& source,
                      const wire::DestinationName& name, const std::string& lane_name) {
  Lane& lane = source.lanes.at(lane_name);
  const bool main = lane_name.empty();
  const ParcelNumber end =
      main ? replica.shell().outbox().latest() : source.lanes.begin()->second.after;
  if (!lane.round) {
    if (lane.after < end && context_.now() >= lane.next_read) read(replica, lane);
    return;
  }
  Round& round = *lane.round;
  if (!round.bindings || *round.bindings > source.bindings) return;
  Recipients recipients = lacking(replica.partition(), source, name, lane_name);
  if (!recipients.empty() && (!main || (!round.refused && round.offers < kOffersBeforeOwnLane))) {
    return offer(replica, round, std::move(recipients));
  }
  for (const auto& [id, recipient] : recipients) {
    context_.tracer.probe(Probe::receiver_fell_behind);
    Lane& own = source.lanes[*recipient.destination];
    own.after = lane.after;
    own.round = Round{round.parcels, round.bindings};
  }
  if (main) fan_out(source, name.namespace_name, round);
  lane.after = round.parcels.back().number;
  lane.round.reset();
  wake(replica.group());
}

void Shipper::read(const partition::Replica& replica, Lane& lane) {
  lane.round.emplace();
  const auto give_up = [this, &lane] {
    lane.round.reset();
    lane.next_read = context_.now() + context_.tick;
  };
  const auto confirmed = [=, this, &lane,
                          group = replica.group()](std::optional<CatalogVersion> latest) {
    if (!latest) return give_up();
    lane.round->bindings = latest;
    wake(group);
  };
  replica.shell().outbox().read(
      lane.after, context_.caps.shipment_bytes,
      lane.lifetime.guard([=, this, &lane](Result<std::vector<Parcel>> parcels) {
        if (!parcels) return give_up();
        WEIR_ASSERT(!parcels->empty() && parcels->front().number > lane.after);
        lane.round->parcels = std::move(*parcels);
        latest_bindings_.known() ? confirmed(view_.catalog()->bindings)
                                 : latest_bindings_.ask()->then(lane.lifetime.guard(confirmed));
      }));
}

Shipper::Recipients Shipper::lacking(PartitionId id, const Source& source,
                                     const wire::DestinationName& name,
                                     const std::string& lane_name) {
  Recipients recipients;
  const auto has = [&source](const catalog::Partition& partition, ParcelNumber number) {
    const auto taken = source.taken.find(partition.id);
    return taken != source.taken.end() && taken->second >= number;
  };
  for (const Parcel& parcel : source.lanes.at(lane_name).round->parcels) {
    if (parcel.run.empty()) continue;
    for (const wire::DestinationName* bound : bound_to(name, topic_in(parcel.run))) {
      if (lane_name.empty() ? source.lanes.contains(bound->name) : bound->name != lane_name)
        continue;
      const catalog::Destination& destination = view_.catalog()->destinations.at(*bound);
      for (auto& [place, run] : shares_of(parcel.run, destination.options.partitions)) {
        const catalog::Partition& partition = destination.partitions[place];
        if (has(partition, parcel.number)) continue;
        recipients.try_emplace(partition.id, Recipient{&bound->name, &partition, {id, {}}})
            .first->second.shipment.runs.emplace_back(parcel.number, std::move(run));
      }
    }
  }
  return recipients;
}

void Shipper::offer(const partition::Replica& replica, Round& round, Recipients recipients) {
  if (context_.now() < round.next_offer) return;
  // Offers back off, since a destination may be out of reach for long. A full queue is asked often,
  // with one parcel.
  const int ticks = round.refused ? 2 : std::clamp(round.offers / 2, 1, kMaxTicksBetweenOffers);
  round.next_offer = context_.now() + context_.tick * ticks;
  round.offers = std::min(round.offers + 1, 2 * kMaxTicksBetweenOffers);
  for (auto& [id, recipient] : recipients) {
    if (round.refused) recipient.shipment.runs.resize(1);
    const catalog::Placement& group = recipient.partition->owner;
    for (const Member& member : group.members) {
      events_.send(member.node, ShipmentOffered{replica.group(), group.group, recipient.shipment});
    }
  }
}

void Shipper::fan_out(Source& source, const std::string& namespace_name, const Round& round) {
  std::string run;
  for (const Parcel& parcel : round.parcels) {
    if (parcel.live && parcel.number > source.fanned_out) run.append(parcel.run.view());
  }
  source.fanned_out = std::max(source.fanned_out, round.parcels.back().number);
  if (run.empty()) return;
  events_.fan_out({namespace_name, publisher_, ++live_sequence_, Bytes(std::move(run))});
}

void Shipper::on_offered(NodeId from, const ShipmentOffered& offered) {
  partition::Replica* replica = replicas_.find(offered.to);
  const partition::Shipment& shipment = offered.shipment;
  if (replica == nullptr || !replica->machine().takes_runs() || shipment.runs.empty()) return;
  const ParcelNumber wanted = shipment.runs.back().first;
  const Callback reply = lifetime_.guard([this, from, sender = offered.from, receiver = offered.to,
                                          id = shipment.source,
                                          wanted] { answer(from, sender, receiver, id, wanted); });
  const bool lacks = replica->shell().taken_from(shipment.source) < wanted;
  if (lacks && replica->machine().room() > 0) {
    return replica->take(shipment,
                         [&tasks = context_.environment.tasks, reply] { tasks.post(reply); });
  }
  reply();
}

void Shipper::answer(NodeId to, GroupId from, GroupId receiver, PartitionId source,
                     ParcelNumber wanted) {
  const partition::Replica* replica = replicas_.find(receiver);
  if (replica == nullptr) return;
  const ParcelNumber last = replica->shell().taken_from(source);
  const bool full = last < wanted && replica->leads() && replica->machine().room() == 0;
  events_.send(to, ShipmentTaken{from, replica->partition(), last, full});
}

void Shipper::on_taken(const ShipmentTaken& taken) {
  const auto found = sources_.find(taken.source);
  const catalog::Owner* owner = view_.owner_of(taken.receiver);
  if (found == sources_.end() || found->second.lanes.empty() || owner == nullptr) return;
  Source& source = found->second;
  ParcelNumber& known = source.taken[taken.receiver];
  if (taken.last < known) return;
  const bool progress = std::exchange(known, taken.last) < taken.last;
  const auto own = source.lanes.find(owner->name->name);
  std::optional<Round>& round =
      (own != source.lanes.end() ? own : source.lanes.begin())->second.round;
  if (!round || round->offers == 0 || (!progress && round->refused >= taken.full)) return;
  // A queue that has room again gets the rest at once.
  if (std::exchange(round->refused, taken.full) && !taken.full) round->next_offer = {};
  wake(taken.source);
}

}  // namespace weir::node
