#include "core/broker/broker.h"

#include <fmt/core.h>

#include <utility>

namespace weir::broker {

Broker::Broker(Environment environment, const NodeConfig& config, trace::Tracer tracer,
               storage::Volume& volume, storage::Wal& wal, wire::PeerIdentity self)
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
               .trailing_bytes = config.tuning.trailing_log_bytes},
      sessions_(environment, config, tracer, *this),
      peers_(environment, config, tracer, std::move(self),
             {[this](NodeId node) {
                view_.on_link_opened(node);
                subscriptions_.interests().send_whole(node);
              },
              [&volume](const Error& why) { volume.fail(why); }}),
      view_(
          environment.clock, config, tracer, volume, peers_, [this] { on_adopted(); },
          [this](const catalog::Catalog& stored) { on_stored(stored); }),
      access_(view_, config),
      replicas_(context_, self_, config.tuning.scrub_interval, [this] { follow_catalog(); }),
      subscriptions_(environment, config, tracer, peers_),
      dead_letters_(context_, view_, replicas_,
                    {[this](NodeId to, PeerFrame::Body body) { post(to, std::move(body)); },
                     [this](const wire::Feed& feed) { subscriptions_.publish(feed, {}); }}),
      tick_(environment.clock) {}

Result<void> Broker::start(std::optional<catalog::Catalog> catalog,
                           const std::map<GroupId, storage::Checkpoint>& checkpoints) {
  view_.start(catalog);
  return replicas_.recover(checkpoints)
      .and_then([&] { return catalog ? replicas_.reconcile(*catalog) : Result<void>(); })
      .map([this] {
        if (view_.catalog()) replicas_.instruct(*view_.catalog());
        tick();
      });
}

void Broker::stop(Callback done) {
  departure_.emplace(context_, config_.tuning, replicas_, peers_, sessions_, std::move(done));
}

Footprint Broker::footprint() const {
  Footprint held{.subscriptions = subscriptions_.count(),
                 .subscription_bytes = subscriptions_.waiting_bytes(),
                 .client_bytes = sessions_.bytes_held(),
                 .log_files = context_.wal.files_needed()};
  for (const auto& [group, replica] : replicas_.all()) replica->add_to(held);
  return held;
}

void Broker::on_adopted() {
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
  tick_.set(config_.tuning.tick, [this] { tick(); });
  peers_.tick();
  sessions_.tick();
  replicas_.tick();
  follow_catalog();
  if (controller_) controller_->tick();
  view_.tick();
  subscriptions_.tick();
  dead_letters_.tick();
  watch_space();
}

void Broker::watch_space() {
  if (std::exchange(asking_space_, true)) return;
  context_.volume.free_space(lifetime_.guard([this](std::uint64_t bytes) {
    asking_space_ = false;
    const bool full = bytes < config_.tuning.reserve_bytes;
    if (full == view_.disk_full()) return;
    view_.set_disk_full(full);
    context_.tracer.notice(
        full ? trace::Level::warning : trace::Level::info,
        full
            ? fmt::format("the disk has {} bytes free, below its reserve of {}; writes are refused",
                          bytes, config_.tuning.reserve_bytes)
            : "the disk has room again");
  }));
}

bool Broker::disk_full(NodeId node) const {
  if (node == config_.id) return view_.disk_full();
  const Peers::Heard* heard = peers_.heard(node);
  return heard != nullptr && heard->disk_full;
}

void Broker::follow_catalog() {
  partition::Replica* leader = nullptr;
  for (partition::Replica* replica : replicas_.of_catalog()) {
    view_.offer(static_cast<const catalog::CatalogMachine&>(replica->machine()).catalog());
    // A target may have a leader before it is active. Once it is, it counts before its source.
    if (replica->leads() && replica->ownership().route.group == replica->group()) leader = replica;
  }
  if (leader == nullptr) return controller_.reset();
  const auto& frozen = leader->ownership().frozen;
  if (!frozen || !frozen->committed) view_.vouch();
  if (!controller_ || controller_->group() != leader->group()) {
    controller_.emplace(context_, config_.tuning, peers_, *leader);
  }
  controller_->on_applied();
}

Result<void> Broker::on_peer_frame(const std::shared_ptr<const wire::PeerIdentity>& peer,
                                   const Bytes& body) {
  std::optional<PeerFrame> frame = decode<PeerFrame>(body);
  if (!frame || version_of(frame->body) > config_.protocol_version) {
    return fail(ErrorCode::protocol, "a frame is not part of the nodes' protocol");
  }
  const Member from = peer->profile.member;
  if (const auto* heartbeat = std::get_if<Heartbeat>(&frame->body)) {
    return peers_.on_heartbeat(peer, frame->cluster, *heartbeat).map([&] {
      view_.on_heartbeat(from.node, *heartbeat);
    });
  }
  if (auto* catalog = std::get_if<catalog::Catalog>(&frame->body)) {
    view_.on_catalog(std::move(*catalog));
  } else if (frame->cluster == view_.cluster()) {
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
                 [&](LettersOffered& offered) { dead_letters_.on_offered(from.node, offered); },
                 [&](LettersTaken& taken) { dead_letters_.on_taken(taken); },
                 [&](Leaving&) { peers_.on_leaving(from.node); }, [](Heartbeat&) {},
                 [](catalog::Catalog&) {}},
      body);
}

void Broker::deliver(Member from, partition::Envelope& envelope) {
  if (const auto* progress = std::get_if<partition::Progress>(&envelope.body)) {
    if (controller_) controller_->on_progress({from.node, envelope.from}, *progress);
  } else if (partition::Replica* replica = replicas_.find(envelope.to)) {
    replica->receive(from, envelope);
  } else if (const auto* question = std::get_if<partition::Question>(&envelope.body)) {
    send(from.node,
         {envelope.to, envelope.from, partition::Donation{question->token, partition::Absent{}}});
  }
}

void Broker::send(NodeId to, partition::Envelope&& envelope) { post(to, std::move(envelope)); }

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

}  // namespace weir::broker
