#include "core/node/broker.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace weir::node {

Broker::Broker(Environment environment, const NodeConfig& config, trace::Tracer tracer,
               storage::Volume& volume, storage::Wal& wal, Gate& gate, wire::PeerIdentity self)
    : config_(config),
      self_(self.profile.member),
      context_{.environment = environment,
               .tracer = tracer,
               .volume = volume,
               .wal = wal,
               .transport = *this,
               .usage = usage_,
               .load_machine = machine_loader(config.programs, tracer),
               .self = config.id,
               .tick = config.tuning.tick,
               .election_timeout = config.tuning.election_timeout,
               .link_timeout = config.tuning.link_timeout,
               .max_message_bytes = config.limits.max_message_bytes,
               .max_unapplied_bytes = config.tuning.max_unapplied_bytes,
               .chunk_bytes = config.tuning.transfer_chunk_bytes,
               .trailing_bytes = config.tuning.trailing_log_bytes,
               .table_sizes = config.tuning.table,
               .unflushed_bytes = config.tuning.unflushed_bytes},
      witness_(environment.clock, wal, self_),
      sessions_(environment, config, tracer, gate, *this),
      peers_(environment, config, tracer, gate, std::move(self),
             {[this](NodeId node) {
                view_.on_link_opened(node);
                subscriptions_.interests().send_whole(node);
              },
              [&volume](const Error& why) { volume.fail(why); },
              [this](NodeId node) { witness_.stop_awaiting(node); },
              [this](const wire::PeerIdentity& peer) { on_claimed(peer); },
              [&wal] { return wal.mark(); }}),
      view_(
          environment.clock, config, tracer, volume, peers_,
          {[this] { on_adopted(); }, [this](const catalog::Catalog& stored) { on_stored(stored); },
           [this](NodeId to, Heartbeat& heartbeat) {
             heartbeat.condition = condition_;
             heartbeat.seen = witness_.seen_of(to);
           }}),
      access_(view_, config, peers_),
      replicas_(context_, self_, config.tuning.scrub_interval,
                {[this] { follow_catalog(); },
                 [this](GroupId group, const Error& why) { on_lost(group, why); }}),
      latest_bindings_(context_, view_, replicas_, peers_),
      subscriptions_(environment, config, tracer, peers_),
      shipper_(context_, view_, replicas_, latest_bindings_,
               {[this](NodeId to, PeerFrame::Body body) { post(to, std::move(body)); },
                [this](const wire::LiveBatch& batch) { subscriptions_.publish(batch, {}); }}),
      tick_(environment.clock) {
  usage_.tables.cache.capacity = config.tuning.table_cache_bytes;
}

Result<void> Broker::start(std::optional<catalog::Catalog> catalog, CatalogBase base,
                           const storage::Recovered& recovered) {
  for (const Error& damage : recovered.damage) context_.tracer.damage(damage.message);
  if (catalog) witness_.await(*catalog, config_.tuning.link_timeout);
  view_.start(catalog, std::move(base));
  return replicas_.recover(recovered)
      .and_then([&] { return catalog ? replicas_.reconcile(*catalog) : Result<void>(); })
      .map([this] {
        if (view_.catalog()) replicas_.instruct(*view_.catalog());
        tick();
      });
}

void Broker::stop(Callback done) {
  shutdown_.emplace(context_, config_.tuning, replicas_, peers_, sessions_, std::move(done));
}

Footprint Broker::footprint() const {
  Footprint held{.subscriptions = subscriptions_.count(),
                 .subscription_bytes = subscriptions_.waiting_bytes(),
                 .client_bytes = sessions_.bytes_held(),
                 .log_files = context_.wal.files_needed(),
                 .live_log_files = context_.wal.files_live()};
  for (const auto& [group, replica] : replicas_.all()) replica->add_to(held);
  return held;
}

void Broker::on_lost(GroupId group, const Error& why) {
  const std::string text =
      fmt::format("node {} {}", config_.id, describe_loss(group, why, /*with_name=*/true));
  why.code == ErrorCode::corrupt ? context_.tracer.damage(text)
                                 : context_.tracer.notice(trace::Level::error, text);
}

void Broker::on_forgotten(std::string_view proof) {
  context_.tracer.probe(Probe::rollback_noticed);
  context_.volume.fail({ErrorCode::corrupt, fmt::format("{}: {}", older_copy().message, proof)});
}

void Broker::on_claimed(const wire::PeerIdentity& peer) {
  const std::string claim =
      fmt::format("node {} of the cluster {:016x} knows node {} as a member at this address",
                  peer.profile.member.node, peer.cluster.value, config_.id);
  if (catalog()->destinations.empty() && catalog()->accounts.empty()) {
    return context_.volume.fail({ErrorCode::superseded, claim});
  }
  context_.volume.fail(
      {ErrorCode::invalid_argument,
       fmt::format("{}, but this data directory holds a cluster of its own; start on an empty one "
                   "with --join, or at another address",
                   claim)});
}

void Broker::update_condition() {
  condition_.sync_time = context_.wal.sync_time();
  condition_.stays_full =
      condition_.disk_full && context_.now() - full_since_ >= config_.tuning.replace_after;
  condition_.lost.clear();
  for (const auto& [group, why] : replicas_.lost()) {
    // A replica whose program has changed is not reported as lost. A rebuilt one would only go
    // wrong again, and this one's files may be the best copy.
    if (why.code != ErrorCode::incompatible) condition_.lost.push_back(group);
  }
}

void Broker::on_adopted() {
  if (const auto known = catalog()->nodes.find(config_.id);
      known != catalog()->nodes.end() && known->second.former == self_.incarnation) {
    on_forgotten("the cluster has had a later one from this node");
  }
  witness_.follow(*catalog());
  latest_bindings_.on_catalog();
  replicas_.instruct(*view_.catalog());
  subscriptions_.review([this](const Credentials& credentials, const wire::Subscribe& subscribe) {
    wire::RequestBody request = subscribe;
    return access_.check(credentials, request);
  });
}

void Broker::on_stored(const catalog::Catalog& catalog) {
  // A controller must not outlive its replica.
  if (controller_ && !catalog::assignments(catalog).contains(controller_->group())) {
    controller_.reset();
  }
  const Result<void> done = replicas_.reconcile(catalog);
  done ? replicas_.instruct(*view_.catalog()) : context_.volume.fail(done.error());
}

void Broker::tick() {
  // Elections begin at ticks, so nodes that tick in step would split the vote again and again.
  Duration next = config_.tuning.tick;
  if (std::ranges::any_of(replicas_.all(),
                          [](const auto& each) { return each.second->awaits_votes(); })) {
    const auto spread = static_cast<std::uint64_t>(next.count() / 2);
    next -= Duration(context_.environment.random.next() % spread);
  }
  tick_.set(next, [this] { tick(); });
  if (view_.fresh()) peers_.gate().note_news();
  peers_.tick(usage_.replicas);
  sessions_.tick();
  replicas_.tick();
  context_.wal.store_witnessed();
  update_condition();
  latest_bindings_.tick();
  follow_catalog();
  if (controller_) controller_->tick();
  view_.tick();
  subscriptions_.tick();
  shipper_.tick();
  watch_space();
}

void Broker::watch_space() {
  if (std::exchange(asking_space_, true)) return;
  context_.volume.free_space(lifetime_.guard([this](std::uint64_t bytes) {
    asking_space_ = false;
    const bool full = bytes < config_.tuning.reserve_bytes;
    if (std::exchange(condition_.disk_full, full) == full) return;
    full_since_ = context_.now();
    context_.tracer.notice(
        full ? trace::Level::warning : trace::Level::info,
        full
            ? fmt::format("the disk has {} bytes free, below its reserve of {}; writes are refused",
                          bytes, config_.tuning.reserve_bytes)
            : "the disk has room again");
  }));
}

bool Broker::disk_full(NodeId node) const {
  if (node == config_.id) return condition_.disk_full;
  const Peers::Heard* heard = peers_.heard(node);
  return heard != nullptr && heard->condition.disk_full;
}

bool Broker::has_lost(NodeId node, GroupId group) const {
  const Peers::Heard* heard = peers_.heard(node);
  return heard != nullptr && std::ranges::count(heard->condition.lost, group) > 0;
}

Duration Broker::sync_time(NodeId node) const {
  if (node == config_.id) return condition_.sync_time;
  const Peers::Heard* heard = peers_.heard(node);
  return heard != nullptr ? heard->condition.sync_time : config_.tuning.link_timeout;
}

void Broker::follow_catalog() {
  partition::Replica* leader = nullptr;
  for (partition::Replica* replica : replicas_.of_catalog()) {
    // The catalog is passed on only once another replica has had the same digest. Every node would
    // store a wrong catalog, and delete the files that it does not name.
    if (replica->corroborated()) {
      view_.offer(catalog::catalog_of(replica->machine()));
    }
    // A handoff's target may have a leader before it is active. Once it is active, it takes
    // precedence over the source.
    if (replica->leads() && replica->ownership().route.group == replica->group()) leader = replica;
  }
  latest_bindings_.on_catalog();
  if (leader == nullptr) return controller_.reset();
  const auto& frozen = leader->ownership().frozen;
  if (leader->corroborated() && (!frozen || !frozen->committed)) view_.vouch();
  if (!controller_ || controller_->group() != leader->group()) {
    controller_.emplace(context_, config_.tuning, cluster_view(), *leader);
  }
  controller_->on_applied();
}

Result<void> Broker::on_peer_frame(const std::shared_ptr<const wire::PeerIdentity>& peer,
                                   const Bytes& body) {
  std::optional<PeerFrame> frame = decode<PeerFrame>(body);
  if (!frame) {
    return fail(ErrorCode::protocol, "a frame is not part of the nodes' protocol");
  }
  const Member from = peer->profile.member;
  const auto* heartbeat = std::get_if<Heartbeat>(&frame->body);
  if (heartbeat != nullptr && witness_.convicts(heartbeat->seen)) {
    on_forgotten(fmt::format("node {} has seen its log further on", from.node));
  }
  if (context_.volume.stopped()) return {};
  if (heartbeat != nullptr) witness_.stop_awaiting(from.node);
  if (!witness_.trust(*peer, frame->mark)) {
    context_.tracer.probe(Probe::forgetful_peer_ignored);
    return {};
  }
  if (heartbeat != nullptr) {
    return peers_.on_heartbeat(peer, frame->cluster, *heartbeat).map([&] {
      view_.on_heartbeat(from.node, *heartbeat);
    });
  }
  if (auto* catalog = std::get_if<catalog::Catalog>(&frame->body)) {
    view_.on_catalog(std::move(*catalog));
    return {};
  }
  // The news of subscriptions comes as a link opens, when a node that joins knows no cluster yet.
  const bool joining = frame->cluster == ClusterId() || view_.cluster() == ClusterId();
  if (frame->cluster == view_.cluster() ||
      (joining && std::holds_alternative<InterestNews>(frame->body))) {
    dispatch(from, frame->body);
  }
  return {};
}

void Broker::dispatch(Member from, PeerFrame::Body& body) {
  std::visit(
      Overloaded{[&](partition::Envelope& envelope) { deliver(from, envelope); },
                 [&](InterestNews& news) { subscriptions_.interests().on_news(from.node, news); },
                 [&](InterestReply& reply) { subscriptions_.on_reply(from.node, reply); },
                 [&](LiveMessages& live) { subscriptions_.deliver(live); },
                 [&](BatchOffered& offered) { shipper_.on_offered(from.node, offered); },
                 [&](IdsSought& sought) { shipper_.on_sought(from.node, sought); },
                 [&](IdsFound& found) { shipper_.on_found(found); },
                 [&](BatchTaken& taken) { shipper_.on_taken(taken); },
                 [&](Leaving&) { peers_.on_leaving(from.node); },
                 [&](BindingsQuestion& question) {
                   if (!witness_.awaits_peers()) latest_bindings_.on_question(from.node, question);
                 },
                 [&](BindingsAnswer& answer) { latest_bindings_.on_answer(from.node, answer); },
                 [&](CatalogDelta& news) { view_.on_delta(from.node, news); }, [](Heartbeat&) {},
                 [](catalog::Catalog&) {}},
      body);
}

void Broker::deliver(Member from, partition::Envelope& envelope) {
  if (witness_.awaits_peers()) return;
  if (const auto* progress = std::get_if<partition::Progress>(&envelope.body)) {
    if (controller_) controller_->on_progress({from.node, envelope.from}, *progress);
  } else if (partition::Replica* replica = replicas_.find(envelope.to)) {
    replica->receive(from, envelope);
    replicas_.review(*replica);
  } else if (const auto* question = std::get_if<partition::Question>(&envelope.body)) {
    send(from.node, {envelope.to, envelope.from,
                     partition::TransferReply{question->token, partition::Absent{}}});
  }
}

void Broker::send(NodeId to, partition::Envelope&& envelope) {
  if (!witness_.awaits_peers()) post(to, std::move(envelope));
}

void Broker::post(NodeId to, PeerFrame::Body&& body) {
  if (to != config_.id) {
    peers_.send(to, body);
    return;
  }
  context_.environment.tasks.post(
      lifetime_.guard([this, body = std::move(body)]() mutable { dispatch(self_, body); }));
}

bool Broker::reaches(NodeId node) const { return node == config_.id || peers_.reaches(node); }

std::optional<consensus::Contact> Broker::contact(Member member) const {
  return peers_.contact(member);
}

bool Broker::stays(NodeId node) const { return reaches(node) && !peers_.leaving(node); }

}  // namespace weir::node
