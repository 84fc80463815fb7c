// How a broker serves its clients' requests.

#include <fmt/core.h>

#include <utility>

#include "core/machines/stream/message_log.h"
#include "core/node/broker.h"

namespace weir::node {

void Broker::on_request(const Caller& caller, wire::RequestBody& request, partition::Reply reply) {
  if (!view_.catalog()) return reply(view_.unready());
  if (shutdown_ && !serves_while_stopping(request)) return reply(shutdown_->refusal());
  // The bindings are checked first, since rights are judged by them too.
  if (const auto* write = std::get_if<wire::Write>(&request); write != nullptr && write->bindings) {
    if (const auto refusal = view_.check_bindings(*write->bindings)) return reply(*refusal);
  }
  if (const Result<void> allowed = access_.check(caller.credentials, request); !allowed) {
    // An old catalog may not have the user yet.
    return reply(view_.fresh() ? allowed.error() : view_.unready());
  }
  std::visit([&](auto& specific) { serve(caller, specific, reply); }, request);
}

bool Broker::serves_while_stopping(const wire::RequestBody& request) const {
  // A follower starts no work, and its answer sends the client straight to the new leader.
  const auto follows = [this](const Route& route) {
    const partition::Replica* replica = replicas_.find(route.group);
    return replica != nullptr && replica->leader() != config_.id;
  };
  return std::visit(
      Overloaded{[&](const wire::Write& write) { return follows(write.route); },
                 [&](const wire::Query& query) { return follows(query.route); },
                 [](const wire::Receive&) { return true; },
                 [](const wire::Unsubscribe&) { return true; }, [](const auto&) { return false; }},
      request);
}

void Broker::on_disconnect(partition::SessionId session) {
  subscriptions_.on_disconnect(session);
  for (const auto& [group, replica] : replicas_.all()) replica->on_disconnect(session);
}

void Broker::on_silence(partition::SessionId session) {
  context_.tracer.probe(Probe::silent_holder_released);
  for (const auto& [group, replica] : replicas_.all()) {
    if (replica->machine().releases_when_silent()) replica->on_disconnect(session);
  }
}

void Broker::serve(const Caller& /*caller*/, wire::GetMap& request, partition::Reply& reply) {
  view_.get_map(std::move(request), std::move(reply));
}

partition::Replica* Broker::serving(const Route& route) const {
  // A deleted partition's replica stays until the catalog has been stored.
  partition::Replica* replica = replicas_.find(route.group);
  if (replica == nullptr || replica->partition() == kCatalogPartition) return replica;
  return view_.owner_of(replica->partition()) != nullptr ? replica : nullptr;
}

wire::ResponseBody Broker::unserved(const Route& route) const {
  const auto lost = replicas_.lost().find(route.group);
  if (lost == replicas_.lost().end()) return wire::Moved{};
  return Error{ErrorCode::unavailable,
               fmt::format("node {} cannot use its replica: {}", config_.id, lost->second.message)};
}

Error Broker::catalog_out_of_reach(ErrorCode code) const {
  return {code, fmt::format("node {} cannot confirm the bindings; it must reach most of the "
                            "catalog's nodes",
                            config_.id)};
}

partition::Reply Broker::once_bindings_hold(CatalogVersion bindings, partition::Reply reply) {
  if (latest_bindings_.known()) return reply;
  return [this, bindings, round = latest_bindings_.ask(),
          reply = std::move(reply)](wire::ResponseBody body) {
    if (!std::holds_alternative<wire::Written>(body)) return reply(std::move(body));
    round->then([=, this, body = std::move(body)](std::optional<CatalogVersion> latest) {
      if (!latest) return reply(catalog_out_of_reach(ErrorCode::unknown_outcome));
      if (*latest <= bindings) return reply(body);
      // The client routes the messages again, and its next try here finds the receipt.
      context_.tracer.probe(Probe::bindings_changed_in_flight);
      reply(Error{ErrorCode::unknown_outcome, "the bindings have changed"});
    });
  };
}

void Broker::serve(const Caller& caller, wire::Write& request, partition::Reply& reply) {
  partition::Replica* replica = serving(request.route);
  if (replica == nullptr) return reply(unserved(request.route));
  if (const Interests& interests = subscriptions_.interests();
      request.bindings && !request.fanned_out && !request.withdraw && !interests.empty()) {
    const catalog::Owner* owner = view_.owner_of(request.route.partition);
    if (owner != nullptr && interests.wanted(owner->name->namespace_name, request.command)) {
      context_.tracer.probe(Probe::unfed_write_refused);
      return reply(wire::FanoutNeeded{});
    }
  }
  if (request.bindings) {
    if (latest_bindings_.failing()) return reply(catalog_out_of_reach(ErrorCode::unavailable));
    reply = once_bindings_hold(*request.bindings, std::move(reply));
  }
  if (replica->partition() == kCatalogPartition) {
    replica->log_internal(
        encode(std::vector<catalog::ControllerCommand>{cluster_view().absence(*catalog())}));
  }
  replica->write(std::move(request), caller.session, std::move(reply));
}

void Broker::serve(const Caller& caller, wire::Query& request, partition::Reply& reply) {
  partition::Replica* replica = serving(request.route);
  replica ? replica->query(std::move(request), caller.session, std::move(reply))
          : reply(unserved(request.route));
}

void Broker::serve(const Caller& /*caller*/, wire::GetCopy& request, partition::Reply& reply) {
  partition::Replica* replica = serving(request.route);
  replica ? replica->copy(request, reply) : reply(unserved(request.route));
}

void Broker::serve(const Caller& caller, wire::LiveBatch& request, partition::Reply& reply) {
  if (!view_.fresh()) return reply(view_.unready());
  if (latest_bindings_.failing()) return reply(catalog_out_of_reach(ErrorCode::unavailable));
  const Result<void> valid = stream::check_run(request.messages, config_.limits.max_message_bytes);
  if (!valid) return reply(valid.error());
  if (wire::count_messages(request.messages.view()) > wire::kMaxMessagesInALiveBatch) {
    return reply(Error{ErrorCode::too_large, fmt::format("a feed has at most {} messages",
                                                         wire::kMaxMessagesInALiveBatch)});
  }
  std::vector<std::uint32_t> denied = access_.forbidden(caller.credentials, request);
  const Result<bool> wanted = subscriptions_.publish(request, denied);
  if (!wanted) return reply(wanted.error());
  wire::LiveBatchTaken taken{view_.catalog()->bindings, *wanted, std::move(denied)};
  if (latest_bindings_.known()) return reply(std::move(taken));
  // A message that matches no destination gets no other answer, so this one must confirm the
  // bindings.
  latest_bindings_.ask()->then([this, taken, reply](std::optional<CatalogVersion> latest) mutable {
    if (!latest) return reply(catalog_out_of_reach(ErrorCode::unavailable));
    taken.bindings = std::max(taken.bindings, *latest);
    reply(std::move(taken));
  });
}

void Broker::serve(const Caller& caller, wire::Subscribe& request, partition::Reply& reply) {
  if (!view_.fresh()) return reply(view_.unready());
  std::set<NodeId> nodes;
  for (const auto& [id, node] : view_.catalog()->nodes) nodes.insert(id);
  subscriptions_.subscribe(caller, std::move(request), std::move(nodes), std::move(reply));
}

void Broker::serve(const Caller& caller, wire::Receive& request, partition::Reply& reply) {
  subscriptions_.receive(caller.session, request.id, std::move(reply));
}

void Broker::serve(const Caller& caller, wire::Unsubscribe& request, partition::Reply& reply) {
  subscriptions_.unsubscribe(caller.session, request.id);
  reply(wire::Answer{});
}

void Broker::serve(const Caller& /*caller*/, wire::GetStatus& /*request*/,
                   partition::Reply& reply) {
  wire::NodeReport report{config_.id, {}, problems()};
  for (const auto& [group, why] : replicas_.lost()) report.lost.push_back(group);
  for (const auto& [group, replica] : replicas_.all()) report.replicas.push_back(replica->report());
  reply(std::move(report));
}

void Broker::serve(const Caller& /*caller*/, wire::GetKey& request, partition::Reply& reply) {
  if (request.body.size() > wire::kMaxStateCommandBytes) {
    return reply(
        Error{ErrorCode::too_large, fmt::format("a command or query is over the limit of {} bytes",
                                                wire::kMaxStateCommandBytes)});
  }
  for (const auto& program : config_.programs) {
    if (program->fingerprint() != request.program) continue;
    const std::string_view body = request.body.view();
    Result<std::string> key = request.query ? program->query_key(body) : program->command_key(body);
    return key ? reply(wire::Answer{Bytes(std::move(*key)), {}}) : reply(key.error());
  }
  reply(
      Error{ErrorCode::unavailable, fmt::format("node {} does not run that program", config_.id)});
}

void Broker::serve(const Caller& /*caller*/, wire::GetUsers& /*request*/, partition::Reply& reply) {
  if (!view_.fresh()) return reply(view_.unready());
  std::vector<UserInfo> users;
  for (const auto& [name, account] : view_.catalog()->accounts) {
    users.push_back({account.user, account.password.has_value()});
  }
  reply(wire::Answer{encode(users), {}});
}

}  // namespace weir::node
