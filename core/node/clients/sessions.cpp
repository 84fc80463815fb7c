#include "core/node/clients/sessions.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"

namespace weir::node {
namespace {

constexpr Duration kGreetingTimeout = std::chrono::seconds(10);
/// How long a refused connection stays open, for the reason to get through.
constexpr Duration kLinger = std::chrono::milliseconds(500);
constexpr Duration kPingInterval = std::chrono::milliseconds(400);
constexpr Duration kReportInterval = std::chrono::seconds(10);
/// Roughly what a request in flight takes beside its frame.
constexpr std::size_t kRequestOverheadBytes = 256;
/// A frame's room for a topic, an id, and the encoding of a message's headers.
constexpr std::size_t kFrameSlackBytes = std::size_t{128} << 10U;

constexpr std::size_t kSmallAnswerBytes = std::size_t{16} << 10U;

bool may_wait(const wire::RequestBody& request) {
  if (const auto* query = std::get_if<wire::Query>(&request)) return query->wait > Duration();
  if (std::holds_alternative<wire::Receive>(request)) return true;
  const auto* get = std::get_if<wire::GetMap>(&request);
  return get != nullptr && get->at_least != CatalogVersion();
}

bool needs_release(const wire::RequestBody& request) {
  if (const auto* write = std::get_if<wire::Write>(&request)) return write->lease_owner.has_value();
  if (const auto* query = std::get_if<wire::Query>(&request)) return query->lease_owner.has_value();
  return std::holds_alternative<wire::Subscribe>(request);
}

bool is_large(const wire::ResponseBody& response) {
  if (const auto* reply = std::get_if<wire::MapReply>(&response)) return reply->map.has_value();
  const auto* answer = std::get_if<wire::Answer>(&response);
  return answer != nullptr && answer->body.size() > kSmallAnswerBytes;
}

Error over_budget() {
  return {ErrorCode::overloaded,
          "the node's clients are at their limit of memory (max-total-buffered-bytes)"};
}

}  // namespace

Sessions::Sessions(Environment environment, const NodeConfig& config, trace::Tracer tracer,
                   Gate& gate, Handler& handler)
    : environment_(environment),
      config_(config),
      tracer_(tracer),
      gate_(gate),
      handler_(handler),
      budget_(config.limits),
      shed_(environment.tasks, [this] { shed(); }),
      review_(environment.tasks, [this] { review(); }) {
  gate_.on_review(lifetime_.guard([this] { review_.request(); }));
}

void Sessions::accept(std::unique_ptr<Socket> socket) {
  const Limits& limits = config_.limits;
  if (sessions_.size() - std::min(sessions_.size(), limits.spare_connections) >=
      limits.max_connections) {
    ++traffic_.turned_away;
    if (!make_room()) return;
  }
  const SessionId id = ++last_id_;
  strangers_.insert(id);
  Session& session = sessions_[id];
  session.since = environment_.clock.now();
  session.caller.session = id;
  session.connection = std::make_unique<wire::Connection>(
      environment_, std::move(socket),
      wire::Connection::Events{[this, &session](const Bytes& body) { on_frame(session, body); },
                               [this, &session](const Error& why) { refuse(session, why); },
                               [this, id](const Error&) { close(id); },
                               [this, &session] {
                                 session.moved = session.connection->last_sent();
                                 throttle(session);
                               },
                               [this, &session] {
                                 account(session);
                                 // At once, or a turn's reads from every connection would come
                                 // first.
                                 if (budget_.overrun()) shed();
                               }});
}

bool Sessions::make_room() {
  // Otherwise callers that say nothing could keep the peers out.
  if (strangers_.empty()) return false;
  const SessionId oldest = *strangers_.begin();
  if (environment_.clock.now() - sessions_.at(oldest).since < kLinger) return false;
  close(oldest);
  return true;
}

void Sessions::close(SessionId id) {
  const auto session = sessions_.find(id);
  WEIR_ASSERT(session != sessions_.end());
  WEIR_ASSERT(session->second.state != State::client || clients_ > 0);
  if (session->second.state == State::client) --clients_;
  const bool release = session->second.needs_release;
  budget_.resize_buffer(session->second.buffered, 0);
  strangers_.erase(id);
  sessions_.erase(session);
  if (release) handler_.on_disconnect(id);
}

void Sessions::refuse(Session& session, const Error& why) {
  if (std::exchange(session.state, State::refused) == State::client) --clients_;
  session.since = environment_.clock.now();
  session.connection->send(wire::Frame(wire::Goodbye{why}));
  session.connection->ignore_input();
  account(session);
}

void Sessions::dismiss(const Error& why) {
  dismissal_ = why;
  for (auto& [id, session] : sessions_) {
    if (session.state == State::client) refuse(session, why);
  }
}

bool Sessions::owes_answers() const {
  return std::ranges::any_of(sessions_, [](const auto& each) {
    return each.second.state == State::client && each.second.requests > 0;
  });
}

bool Sessions::flushed() const {
  return std::ranges::all_of(
      sessions_, [](const auto& each) { return each.second.connection->unsent() == 0; });
}

void Sessions::on_frame(Session& session, const Bytes& body) {
  if (!session.peer && session.connection->unsent() == 0)
    session.moved = session.connection->last_heard();
  Result<void> handled;
  if (session.state == State::peer) {
    handled = on_peer_frame(session, body);
  } else if (std::optional<wire::Frame> frame = decode<wire::Frame>(body); !frame) {
    handled = fail(ErrorCode::protocol, "a frame cannot be decoded as part of Weir's protocol");
  } else if (auto* hello = std::get_if<wire::Hello>(&*frame);
             hello != nullptr && !session.authenticator) {
    handled = greet(session, std::move(*hello));
  } else if (const auto* proof = std::get_if<wire::Proof>(&*frame);
             proof != nullptr && session.authenticator) {
    handled = on_proof(session, *proof);
  } else if (auto* request = std::get_if<wire::Request>(&*frame);
             request != nullptr && session.state == State::client) {
    serve(session, *request, body.size());
  } else if (session.state != State::client || !std::holds_alternative<wire::Ping>(*frame)) {
    handled = fail(ErrorCode::protocol, "the protocol is one hello, then requests and pings");
  }
  if (!handled) refuse(session, handled.error());
}

Result<void> Sessions::on_peer_frame(Session& session, const Bytes& body) {
  if (session.authenticator->hello().knocks) {
    return fail(ErrorCode::protocol, "a peer that has only knocked sends no frames");
  }
  return gate_.judge(*session.caller.credentials.node).and_then([&] {
    return handler_.on_peer_frame(session.peer, body);
  });
}

Result<void> Sessions::greet(Session& session, wire::Hello hello) {
  if (hello.magic != wire::kMagic) return fail(ErrorCode::protocol, "this is not Weir's protocol");
  if (std::min(hello.newest_version, wire::kNewestVersion) <
      std::max(hello.oldest_version, wire::kOldestVersion)) {
    return fail(ErrorCode::protocol,
                fmt::format("this node speaks the protocol versions {} to {}, not {} to {}",
                            wire::kOldestVersion, wire::kNewestVersion, hello.oldest_version,
                            hello.newest_version));
  }
  if (hello.peer && (!hello.node || hello.node->node != hello.peer->profile.member.node)) {
    return fail(ErrorCode::denied, "a peer must claim a key under its own id");
  }
  const std::optional<std::string> certified = session.connection->peer_identity();
  if (hello.node && config_.peers_prove_identity &&
      certified != wire::certified_name(hello.node->node)) {
    return fail(ErrorCode::denied,
                fmt::format("a peer's certificate must name '{}', and this one names {}",
                            wire::certified_name(hello.node->node),
                            certified ? "'" + *certified + "'" : "nobody"));
  }
  session.authenticator = std::make_unique<Authenticator>(std::move(hello), certified);
  Authenticator& authenticator = *session.authenticator;
  const auto send = [&session](wire::Challenge challenge) {
    session.connection->send(wire::Frame(std::move(challenge)));
  };
  if (authenticator.hello().node)
    return authenticator.challenge_node(gate_, environment_.random).map(send);
  if (!authenticator.claims_password()) return admit_client(session);
  send(authenticator.challenge_user(handler_.verifier_of(authenticator.hello().user->name),
                                    environment_.random));
  return {};
}

Result<void> Sessions::on_proof(Session& session, const wire::Proof& proof) {
  if (Result<void> taken = session.authenticator->take(proof, gate_); !taken) return taken;
  session.caller.credentials = session.authenticator->credentials();
  if (session.state == State::client) return {};
  return session.authenticator->hello().peer ? admit_peer(session) : admit_client(session);
}

Result<void> Sessions::admit_client(Session& session) {
  if (dismissal_) return fail(*dismissal_);
  if (clients_ >= config_.limits.max_connections) {
    ++traffic_.turned_away;
    return fail(ErrorCode::overloaded,
                fmt::format("the node is at its limit of {} connections (max-connections)",
                            config_.limits.max_connections));
  }
  // A session counts towards the limit of connections once.
  WEIR_ASSERT(session.state != State::client);
  session.state = State::client;
  session.caller.credentials = session.authenticator->credentials();
  ++clients_;
  // A front end has its own limits, and a Kafka batch may be larger than any message.
  const std::size_t largest =
      session.caller.credentials.may_do_anything()
          ? kMaxMessageLimit
          : std::max(config_.limits.max_message_bytes, wire::kMaxBatchBytes);
  welcome(session, largest + kFrameSlackBytes);
  return {};
}

Result<void> Sessions::admit_peer(Session& session) {
  const wire::PeerIdentity& peer = *session.authenticator->hello().peer;
  const ProvenNode& proven = *session.caller.credentials.node;
  if (Result<void> trusted = gate_.judge(proven); !trusted) {
    Error& why = trusted.error();
    if (why.code == ErrorCode::unavailable &&
        environment_.clock.now() - session.since < config_.tuning.link_timeout / 2) {
      session.state = State::awaiting_trust;
      return {};
    }
    if (why.code != ErrorCode::unavailable) ++traffic_.refused_peers;
    if (why.code == ErrorCode::denied) {
      why.message +=
          fmt::format("; while it runs, an administrator admits it with `weir node add {} {}`",
                      proven.claim.node, peer.profile.address);
    }
    return trusted;
  }
  if (Result<void> admitted = handler_.on_peer(peer); !admitted) return admitted;
  session.state = State::peer;
  session.peer = std::make_shared<const wire::PeerIdentity>(peer);
  if (!session.authenticator->hello().knocks) gate_.note_peer(session.peer, proven);
  welcome(session, wire::kMaxNodeFrameBytes);
  return {};
}

void Sessions::welcome(Session& session, std::size_t frame_limit) {
  const std::uint32_t version =
      std::min(session.authenticator->hello().newest_version, wire::kNewestVersion);
  strangers_.erase(session.caller.session);
  session.connection->set_frame_limit(frame_limit);
  session.connection->send(
      wire::Frame(wire::Welcome{version, config_.id, frame_limit, gate_.key()}));
}

bool Sessions::renews_login(Session& session) {
  Authenticator& authenticator = *session.authenticator;
  if (!authenticator.claims_password()) return false;
  if (authenticator.awaits_proof()) return true;
  Verifier present = handler_.verifier_of(authenticator.hello().user->name);
  if (authenticator.challenged_for(present) ||
      verifies(present, authenticator.credentials().login->secret)) {
    return false;
  }
  session.connection->send(
      wire::Frame(authenticator.challenge_user(std::move(present), environment_.random)));
  return true;
}

void Sessions::review() {
  for (auto& [id, session] : sessions_) {
    Result<void> trusted;
    if (session.state == State::awaiting_trust) trusted = admit_peer(session);
    if (session.state == State::peer) trusted = gate_.judge(*session.caller.credentials.node);
    if (!trusted) refuse(session, trusted.error());
  }
}

void Sessions::serve(Session& session, wire::Request& request, std::size_t bytes) {
  const SessionId id = session.caller.session;
  const bool poll = may_wait(request.body) && session.polls < config_.tuning.caps.polls;
  const bool admitted = budget_.admits_request(
      bytes + kRequestOverheadBytes,
      session.request_bytes + (session.requests + session.polls) * kRequestOverheadBytes, poll);
  ++(poll ? session.polls : session.requests);
  session.request_bytes += bytes;
  budget_.begin_request(bytes + kRequestOverheadBytes, poll);
  ++traffic_.requests;
  traffic_.request_bytes += bytes;
  if (!admitted) {
    tracer_.probe(Probe::request_refused_for_budget);
    ++unreported_refusals_;
    return respond(id, bytes, poll, request.id, over_budget());
  }
  session.needs_release = session.needs_release || needs_release(request.body);
  handler_.on_request(session.caller, request.body,
                      [this, id, bytes, poll, request_id = request.id](wire::ResponseBody&& body) {
                        respond(id, bytes, poll, request_id, std::move(body));
                      });
  throttle(session);
}

void Sessions::respond(SessionId id, std::size_t request_bytes, bool poll, wire::RequestId request,
                       wire::ResponseBody&& response) {
  budget_.end_request(request_bytes + kRequestOverheadBytes, poll);
  const auto found = sessions_.find(id);
  if (found == sessions_.end() || found->second.state != State::client) return;
  Session& session = found->second;
  // Each request is answered once.
  WEIR_ASSERT((poll ? session.polls : session.requests) > 0);
  WEIR_ASSERT(session.request_bytes >= request_bytes);
  --(poll ? session.polls : session.requests);
  session.request_bytes -= request_bytes;
  // Reads that were already under way could otherwise pile up far past the limit.
  if (is_large(response) && session.connection->unsent() > config_.limits.max_buffered_bytes) {
    response = Error{ErrorCode::overloaded,
                     "the connection's replies are over their limit (max-buffered-bytes)"};
  } else if (const auto* answer = std::get_if<wire::Answer>(&response);
             answer && is_large(response) && !budget_.admits_reply(answer->body.size())) {
    ++unreported_refusals_;
    response = over_budget();
  }
  if (const auto* error = std::get_if<Error>(&response);
      error != nullptr && error->code == ErrorCode::denied && renews_login(session)) {
    response = Error{ErrorCode::unavailable, "the user has changed, and must log in again"};
  }
  count(response, request_bytes);
  const std::size_t before = session.connection->unsent();
  session.connection->send(wire::frame_of(request, response));
  traffic_.response_bytes += session.connection->unsent() - before;
  throttle(session);
}

void Sessions::count(const wire::ResponseBody& response, std::size_t request_bytes) {
  if (const auto* written = std::get_if<wire::Written>(&response); written && !written->replayed) {
    ++traffic_.writes;
    traffic_.written_bytes += request_bytes;
  } else if (const auto* error = std::get_if<Error>(&response)) {
    ++traffic_.refusals[error->code];
  } else if (std::holds_alternative<wire::NotLeader>(response) ||
             std::holds_alternative<wire::Moved>(response)) {
    ++traffic_.redirects;
  }
}

void Sessions::account(Session& session) {
  const wire::Connection& connection = *session.connection;
  // A peer's link has bounds of its own, and is never given up for a client.
  const std::size_t bytes = session.peer ? 0 : connection.undelivered() + connection.unsent();
  if (session.buffered == 0) {
    session.moved = std::max(connection.last_heard(), connection.last_sent());
  }
  const std::size_t before = std::exchange(session.buffered, bytes);
  budget_.resize_buffer(before, bytes);
  if (bytes > before && budget_.overrun()) shed_.request();
}

void Sessions::shed() {
  if (!budget_.above_high_watermark()) return;
  const MonotonicTime now = environment_.clock.now();
  std::vector<Budget::BufferUsage> usages;
  for (const auto& [id, session] : sessions_) {
    if (session.buffered == 0) continue;
    usages.push_back(
        {id, session.buffered, session.connection->undelivered(), now - session.moved});
  }
  for (const SessionId id : budget_.victims(std::move(usages))) {
    tracer_.probe(Probe::connection_shed);
    ++traffic_.shed;
    // A client that has not read its replies would not get the reason either.
    Session& session = sessions_.at(id);
    session.connection->unsent() > 0 ? close(id) : refuse(session, over_budget());
  }
}

void Sessions::report(MonotonicTime now) {
  if (reported_ && now - *reported_ < kReportInterval) return;
  const std::uint64_t turned_away = traffic_.turned_away - reported_traffic_.turned_away;
  const std::uint64_t closed = traffic_.shed - reported_traffic_.shed;
  const std::uint64_t peers = traffic_.refused_peers - reported_traffic_.refused_peers;
  const std::uint64_t refused = std::exchange(unreported_refusals_, 0);
  if (turned_away + closed + refused + peers == 0) return;
  reported_ = now;
  reported_traffic_ = traffic_;
  if (peers > 0) {
    tracer_.notice(trace::Level::warning,
                   fmt::format("refused {} connections of nodes that are not admitted", peers));
  }
  if (turned_away > 0) {
    tracer_.notice(trace::Level::warning,
                   fmt::format("at the limit of {} connections (max-connections): turned away {}",
                               config_.limits.max_connections, turned_away));
  }
  if (closed + refused > 0) {
    tracer_.notice(trace::Level::warning,
                   fmt::format("at the limit of {} bytes for clients (max-total-buffered-bytes): "
                               "refused {} requests, and closed {} connections",
                               config_.limits.max_total_buffered_bytes, refused, closed));
  }
}

void Sessions::throttle(Session& session) {
  account(session);
  if (session.state != State::client) return;
  const Limits& limits = config_.limits;
  session.connection->pause(session.requests >= limits.max_requests_in_flight ||
                            session.request_bytes + session.connection->unsent() >=
                                limits.max_buffered_bytes);
}

bool Sessions::expired(const Session& session, MonotonicTime now) const {
  const Duration silence = now - session.connection->last_heard();
  switch (session.state) {
    case State::greeting:
    case State::awaiting_trust:
      return now - session.since > kGreetingTimeout;
    case State::refused:
      return now - session.since > kLinger;
    case State::peer:
      return silence > 2 * config_.tuning.link_timeout;
    case State::client:
      return silence > config_.tuning.client_timeout;
  }
  return true;
}

void Sessions::tick() {
  const MonotonicTime now = environment_.clock.now();
  for (auto next = sessions_.begin(); next != sessions_.end();) {
    auto& [id, session] = *next++;
    if (expired(session, now)) {
      close(id);
      continue;
    }
    if (session.state != State::client && session.state != State::peer) continue;
    wire::Connection& connection = *session.connection;
    const bool silent = session.needs_release && !connection.paused() &&
                        now - connection.last_heard() > config_.tuning.claim_timeout;
    if (!std::exchange(session.silent, silent) && silent) handler_.on_silence(id);
    const Duration interval = session.state == State::peer
                                  ? std::min(kPingInterval, config_.tuning.link_timeout / 4)
                                  : kPingInterval;
    // A ping says that both directions work, so none is sent to a side that is not heard.
    const bool heard = connection.paused() || connection.last_heard() > connection.last_sent();
    const bool pings =
        heard && now - connection.last_sent() >= interval && connection.unsent() == 0;
    if (pings) connection.send(wire::Frame(wire::Ping{}));
    if (pings || session.buffered > 0) throttle(session);
  }
  review();
  shed();
  report(now);
}

}  // namespace weir::node
