#include "core/broker/broker.h"

#include <utility>

namespace weir::broker {

Broker::Broker(Environment environment, const NodeConfig& config, trace::Tracer tracer,
               storage::Volume& volume, storage::Wal& wal, const Identity& identity,
               std::string address)
    : config_(config),
      self_(identity.member),
      context_{.environment = environment,
               .tracer = tracer,
               .volume = volume,
               .wal = wal,
               .transport = *this,
               .usage = usage_,
               .load_machine = machine_loader(tracer),
               .self = config.id,
               .tick = config.tuning.tick,
               .election_timeout = config.tuning.election_timeout,
               .link_timeout = config.tuning.link_timeout,
               .max_message_bytes = config.limits.max_message_bytes,
               .max_unapplied_bytes = config.tuning.max_unapplied_bytes,
               .chunk_bytes = config.tuning.transfer_chunk_bytes,
               .trailing_bytes = config.tuning.trailing_log_bytes},
      sessions_(environment, config, *this),
      peers_(environment, config, tracer, {self_, std::move(address), identity.founders},
             [this](NodeId node) { view_.on_link_opened(node); }),
      view_(environment.clock, config, tracer, volume, peers_, identity,
            [this](const catalog::Catalog& stored) { replicas_.reconcile(stored); }),
      replicas_(context_, self_, [this] { follow_catalog(); }),
      tick_(environment.clock) {}

Result<void> Broker::start(std::optional<catalog::Catalog> catalog,
                           const std::map<GroupId, storage::Checkpoint>& checkpoints) {
  view_.start(catalog);
  if (Result<void> recovered = replicas_.recover(checkpoints); !recovered) return recovered;
  if (catalog) replicas_.reconcile(*catalog);
  tick();
  return {};
}

void Broker::tick() {
  tick_.set(config_.tuning.tick, [this] { tick(); });
  peers_.tick();
  sessions_.tick();
  for (const auto& [group, replica] : replicas_.all()) replica->tick();
  replicas_.take_checkpoints();
  follow_catalog();
  if (controller_) controller_->tick();
  view_.tick();
}

void Broker::follow_catalog() {
  partition::Replica* replica = replicas_.find(kCatalogGroup);
  if (replica == nullptr) return;
  const catalog::Catalog& catalog =
      static_cast<const catalog::CatalogMachine&>(replica->machine()).catalog();
  view_.offer(catalog);
  if (!replica->leads()) return controller_.reset();
  view_.vouch();
  if (!controller_) controller_.emplace(context_, config_.tuning, *replica);
  controller_->on_catalog(catalog);
}

void Broker::on_request(wire::RequestBody request, partition::Reply reply) {
  std::visit(Overloaded{[&](wire::GetMap& get) { view_.get_map(std::move(get), std::move(reply)); },
                        [&](wire::Write& write) {
                          if (write.bindings) {
                            if (auto refusal = view_.check_bindings(*write.bindings))
                              return reply(*refusal);
                          }
                          partition::Replica* replica = replicas_.find(write.route.group);
                          replica ? replica->write(std::move(write), std::move(reply))
                                  : reply(wire::Moved{});
                        },
                        [&](wire::Query& query) {
                          partition::Replica* replica = replicas_.find(query.route.group);
                          replica ? replica->query(std::move(query), std::move(reply))
                                  : reply(wire::Moved{});
                        },
                        [&](wire::GetStatus&) {
                          wire::NodeReport report{config_.id, {}};
                          for (const auto& [group, replica] : replicas_.all()) {
                            report.replicas.push_back(replica->report());
                          }
                          reply(std::move(report));
                        }},
             request);
}

Result<void> Broker::on_peer_frame(Member peer, const Bytes& body) {
  std::optional<PeerFrame> frame = decode<PeerFrame>(body);
  if (!frame) return fail(ErrorCode::protocol, "a frame is not part of the nodes' protocol");
  std::visit(
      Overloaded{[&](const Heartbeat& beat) { view_.on_heartbeat(peer, frame->cluster, beat); },
                 [&](catalog::Catalog& catalog) { view_.on_catalog(std::move(catalog)); },
                 [&](partition::Envelope& envelope) {
                   if (frame->cluster == view_.cluster()) deliver(peer, std::move(envelope));
                 }},
      frame->body);
  return {};
}

void Broker::deliver(Member from, partition::Envelope envelope) {
  if (const auto* progress = std::get_if<partition::Progress>(&envelope.body)) {
    if (controller_) controller_->on_progress({from.node, envelope.from}, *progress);
  } else if (partition::Replica* replica = replicas_.find(envelope.to)) {
    replica->receive(from, std::move(envelope));
  } else if (const auto* question = std::get_if<partition::Question>(&envelope.body)) {
    send(from.node,
         {envelope.to, envelope.from, partition::Donation{question->token, partition::Absent{}}});
  }
}

void Broker::send(NodeId to, partition::Envelope envelope) {
  if (to != config_.id) {
    peers_.send(to, {view_.cluster(), std::move(envelope)});
    return;
  }
  context_.environment.tasks.post(lifetime_.guard(
      [this, envelope = std::move(envelope)]() mutable { deliver(self_, std::move(envelope)); }));
}

bool Broker::reaches(NodeId node) const { return node == config_.id || peers_.reaches(node); }

}  // namespace weir::broker
