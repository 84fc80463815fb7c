#include "core/broker/sessions.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace weir::broker {
namespace {

constexpr Duration kGreetingTimeout = std::chrono::seconds(10);
/// How long a refused connection stays open, for the reason to get through.
constexpr Duration kLinger = std::chrono::milliseconds(500);
constexpr Duration kPingInterval = std::chrono::milliseconds(400);
/// Beyond the limit of clients: room for peers, and for telling a client that there is no room.
constexpr std::size_t kSpareConnections = 512;
/// A frame's room for a topic, an id, and the encoding of a message's headers.
constexpr std::size_t kFrameSlackBytes = std::size_t{128} << 10U;

constexpr std::size_t kSmallAnswerBytes = std::size_t{16} << 10U;
constexpr std::size_t kMaxPolls = 16'384;

bool may_wait(const wire::RequestBody& request) {
  if (const auto* query = std::get_if<wire::Query>(&request)) return query->wait > Duration();
  if (std::holds_alternative<wire::Receive>(request)) return true;
  const auto* get = std::get_if<wire::GetMap>(&request);
  return get != nullptr && get->at_least != CatalogVersion();
}

bool holds(const wire::RequestBody& request) {
  if (const auto* write = std::get_if<wire::Write>(&request)) return write->holder.has_value();
  if (const auto* query = std::get_if<wire::Query>(&request)) return query->holder.has_value();
  return std::holds_alternative<wire::Subscribe>(request);
}

bool is_large(const wire::ResponseBody& response) {
  if (const auto* reply = std::get_if<wire::MapReply>(&response)) return reply->map.has_value();
  const auto* answer = std::get_if<wire::Answer>(&response);
  return answer != nullptr && answer->body.size() > kSmallAnswerBytes;
}

}  // namespace

void Sessions::accept(std::unique_ptr<Socket> socket) {
  if (sessions_.size() - std::min(sessions_.size(), kSpareConnections) >=
      config_.limits.max_connections) {
    return;
  }
  const SessionId id = ++last_id_;
  Session& session = sessions_[id];
  session.since = environment_.clock.now();
  session.caller.session = id;
  session.connection = std::make_unique<wire::Connection>(
      environment_, std::move(socket),
      wire::Connection::Events{[this, id](const Bytes& body) { on_frame(id, body); },
                               [this, &session](const Error& why) { refuse(session, why); },
                               [this, id](const Error&) { close(id); },
                               [this, &session] { throttle(session); }});
}

void Sessions::close(SessionId id) {
  const auto session = sessions_.find(id);
  if (session->second.state == State::client) --clients_;
  const bool held = session->second.holds;
  sessions_.erase(session);
  if (held) handler_.on_disconnect(id);
}

void Sessions::refuse(Session& session, const Error& why) {
  if (std::exchange(session.state, State::refused) == State::client) --clients_;
  session.since = environment_.clock.now();
  session.connection->send(wire::Frame(wire::Goodbye{why}));
  session.connection->ignore_input();
}

void Sessions::on_frame(SessionId id, const Bytes& body) {
  Session& session = sessions_.at(id);
  Result<void> handled;
  if (session.state == State::peer) {
    handled = handler_.on_peer_frame(session.peer, body);
  } else if (std::optional<wire::Frame> frame = decode<wire::Frame>(body); !frame) {
    handled = fail(ErrorCode::protocol, "a frame cannot be decoded as part of Weir's protocol");
  } else if (const auto* hello = std::get_if<wire::Hello>(&*frame);
             hello != nullptr && session.state == State::greeting) {
    handled = greet(session, *hello);
  } else if (auto* request = std::get_if<wire::Request>(&*frame);
             request != nullptr && session.state == State::client) {
    serve(id, std::move(*request), body.size());
  } else if (session.state != State::client || !std::holds_alternative<wire::Ping>(*frame)) {
    handled = fail(ErrorCode::protocol, "the protocol is one hello, then requests and pings");
  }
  if (!handled) refuse(session, handled.error());
}

Result<void> Sessions::greet(Session& session, const wire::Hello& hello) {
  if (hello.magic != wire::kMagic) return fail(ErrorCode::protocol, "this is not Weir's protocol");
  const std::uint32_t version = std::min(hello.newest_version, wire::kNewestVersion);
  if (version < std::max(hello.oldest_version, wire::kOldestVersion)) {
    return fail(ErrorCode::protocol,
                fmt::format("this node speaks the protocol versions {} to {}, not {} to {}",
                            wire::kOldestVersion, wire::kNewestVersion, hello.oldest_version,
                            hello.newest_version));
  }
  std::size_t frame_limit = wire::kMaxNodeFrameBytes;
  const std::optional<std::string> certified = session.connection->peer_identity();
  if (hello.peer) {
    const std::string expected = wire::certified_name(hello.peer->profile.member.node);
    if (config_.peers_prove_identity && certified != expected) {
      return fail(ErrorCode::denied,
                  fmt::format("a peer's certificate must name '{}', and this one names {}",
                              expected, certified ? "'" + *certified + "'" : "nobody"));
    }
    if (Result<void> admitted = handler_.on_peer(*hello.peer); !admitted) return admitted;
    session.state = State::peer;
    session.peer = std::make_shared<const wire::PeerIdentity>(*hello.peer);
  } else {
    if (clients_ >= config_.limits.max_connections) {
      return fail(ErrorCode::overloaded,
                  fmt::format("the node is at its limit of {} connections (max-connections)",
                              config_.limits.max_connections));
    }
    session.state = State::client;
    session.caller.credentials = {hello.login, certified};
    ++clients_;
    frame_limit =
        std::max(config_.limits.max_message_bytes, wire::kMaxBatchBytes) + kFrameSlackBytes;
  }
  session.connection->set_frame_limit(frame_limit);
  session.connection->send(wire::Frame(wire::Welcome{version, config_.id, frame_limit}));
  return {};
}

void Sessions::serve(SessionId id, wire::Request request, std::size_t bytes) {
  Session& session = sessions_.at(id);
  const bool poll = may_wait(request.body) && session.polls < kMaxPolls;
  ++(poll ? session.polls : session.requests);
  session.request_bytes += bytes;
  session.holds = session.holds || holds(request.body);
  handler_.on_request(session.caller, std::move(request.body),
                      [this, id, bytes, poll, request_id = request.id](wire::ResponseBody body) {
                        respond(id, bytes, poll, {request_id, std::move(body)});
                      });
  throttle(session);
}

void Sessions::respond(SessionId id, std::size_t request_bytes, bool poll,
                       wire::Response response) {
  const auto found = sessions_.find(id);
  if (found == sessions_.end() || found->second.state != State::client) return;
  Session& session = found->second;
  --(poll ? session.polls : session.requests);
  session.request_bytes -= request_bytes;
  // Reads that were already under way could otherwise pile up far past the limit.
  if (is_large(response.body) && session.connection->unsent() > config_.limits.max_buffered_bytes) {
    response.body = Error{ErrorCode::overloaded,
                          "the connection's replies are over their limit (max-buffered-bytes)"};
  }
  session.connection->send(wire::Frame(std::move(response)));
  throttle(session);
}

void Sessions::throttle(Session& session) const {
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
    const bool silent = session.holds && !connection.paused() &&
                        now - connection.last_heard() > config_.tuning.claim_timeout;
    if (!std::exchange(session.silent, silent) && silent) handler_.on_silence(id);
    const Duration interval = session.state == State::peer
                                  ? std::min(kPingInterval, config_.tuning.link_timeout / 4)
                                  : kPingInterval;
    // A ping says that both directions work, so none is sent to a side that is not heard.
    const bool heard = connection.paused() || connection.last_heard() > connection.last_sent();
    if (heard && connection.unsent() == 0 && now - connection.last_sent() >= interval) {
      connection.send(wire::Frame(wire::Ping{}));
    }
    throttle(session);
  }
}

}  // namespace weir::broker
