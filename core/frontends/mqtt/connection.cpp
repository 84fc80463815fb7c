#include "core/frontends/mqtt/connection.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/routing/topics.h"

namespace weir::mqtt {
namespace {

constexpr Duration kConnectTimeout = std::chrono::seconds(10);
constexpr std::uint16_t kMaxUnacknowledged = 1024;
/// Room for five strings of the longest kind, and for properties.
constexpr std::size_t kMaxConnectBytes = std::size_t{384} << 10U;
/// A packet's room for a topic, and for the encoding of properties.
constexpr std::size_t kPacketSlackBytes = std::size_t{128} << 10U;

}  // namespace

Connection::Connection(ServerContext& server_context, frontends::Channel& channel)
    : server_context_(server_context),
      channel_(channel),
      began_(server_context.environment.clock.now()) {}

std::size_t Connection::max_packet_bytes() const {
  return server_context_.config.limits.max_message_bytes + kPacketSlackBytes;
}

bool Connection::learn_version(std::string_view input) {
  const std::optional<std::uint8_t> level = protocol_level(input);
  if (level) dialect_ = {static_cast<Version>(*level) == Version::v5 ? Version::v5 : Version::v3};
  return static_cast<Type>(static_cast<std::uint8_t>(input.front()) >> 4U) == Type::connect;
}

std::size_t Connection::on_input(std::string_view input) {
  std::string_view rest = input;
  while (!rest.empty() && state_ != State::closed && !channel_.paused()) {
    const bool greeting = state_ == State::greeting;
    if (greeting && !learn_version(rest)) {
      dialect_.reset();
      close({Reason::protocol_error, "the first packet is not a CONNECT"});
      break;
    }
    const auto frame = next_frame(rest, greeting ? kMaxConnectBytes : max_packet_bytes());
    if (!frame) close(frame.error());
    if (!frame || !*frame) break;
    rest.remove_prefix((*frame)->size);
    Checked<Packet> packet = decode_packet(**frame, dialect_.value_or(Dialect()));
    if (!packet) {
      close(packet.error());
      break;
    }
    std::visit([this](auto& each) { handle(each); }, *packet);
    answer_ready();
  }
  return input.size() - rest.size();
}

void Connection::handle(Connect& connect) {
  if (state_ != State::greeting) return close({Reason::protocol_error, "a second CONNECT"});
  dialect_ = connect.dialect;
  client_ = connect.client.substr(0, wire::kMaxNameBytes);
  bridge_ = connect.bridge;
  const node::Limits& limits = server_context_.config.limits;
  if (server_context_.clients >= limits.max_connections) {
    return close({Reason::server_busy,
                  fmt::format("the node is at its limit of {} connections (max-connections)",
                              limits.max_connections)});
  }
  if (connect.client.empty() && !connect.clean && connect.dialect.version == Version::v3) {
    return close({Reason::client_identifier_not_valid, "a session that stays needs a client id"});
  }
  request_ = std::make_unique<Request>();
  wire::Attach& attach = request_->attach;
  // A bridge tells of its state there, as it would tell another Mosquitto.
  if (connect.will && !connect.will->message.topic.starts_with("$SYS/")) {
    if (const auto valid = routing::check_message(connect.will->message, limits.max_message_bytes);
        !valid) {
      const bool large = valid.error().code == ErrorCode::too_large;
      return close(
          {large ? Reason::packet_too_large : Reason::topic_name_invalid, valid.error().message});
    }
    will_topic_ = connect.will->message.topic;
    attach.will = encode(*connect.will);
  }
  Random& random = server_context_.environment.random;
  id_ = wire::ConnectionId(random.next() | 1U);
  request_->assigned = connect.client.empty();
  attach.client =
      request_->assigned ? fmt::format("weir{:016x}", random.next()) : std::string(connect.client);
  attach.clean = connect.clean;
  attach.expiry_seconds = connect.expiry_seconds;
  attach.will_delay_seconds = connect.will_delay_seconds;
  attach.default_expiry = connect.dialect.version != Version::v5;
  attach.window = window_ =
      std::min(attach.default_expiry ? server_context_.config.max_in_flight
                                     : connect.receive_maximum.value_or(kMaxUnacknowledged),
               kMaxUnacknowledged);
  request_->password = connect.password.value_or("");
  credentials_.certified = channel_.peer_identity();
  if (const std::string_view user = connect.user.value_or(""); !user.empty()) {
    credentials_.login = {std::string(user.substr(0, wire::kMaxNameBytes + 1)), {}};
  }
  keep_alive_ = std::chrono::seconds(connect.keep_alive_seconds);
  receive_maximum_ = connect.receive_maximum;
  lasting_ = connect.expiry_seconds != 0;
  // Starts at random, so that an acknowledgement left from the last connection is unlikely to match
  // a job.
  last_job_ = static_cast<PacketId>(random.next());
  kept_bytes_ = attach.client.size() + attach.will.size() + request_->password.size();
  ++server_context_.clients;
  state_ = State::admitting;
  began_ = server_context_.environment.clock.now();
  admit();
}

void Connection::admit() {
  if (state_ != State::admitting || !server_context_.gateway.serves()) return;
  if (credentials_.login && !request_->password.empty() && server_context_.gateway.has_users()) {
    if (std::exchange(request_->stretching, true)) return;
    return server_context_.gateway.stretch(credentials_.login->user, request_->password,
                                           lifetime_.watch(), [this](const std::string& secret) {
                                             credentials_.login->secret = secret;
                                             request_->password.clear();
                                             admit();
                                           });
  }
  Result<node::Rights> rights = server_context_.gateway.rights_of(credentials_);
  if (!rights) {
    if (rights.error().code != ErrorCode::denied) return;
    const bool wrong = credentials_.login && !credentials_.login->secret.empty();
    std::string why = std::move(rights.error().message);
    if (credentials_.login)
      why += fmt::format("; the user given is {:?}", credentials_.login->user);
    return close(
        {wrong ? Reason::bad_user_name_or_password : Reason::not_authorized, std::move(why)});
  }
  rights_ = std::move(*rights);
  if (!will_topic_.empty() && !rights_.may_publish(will_topic_)) {
    return close({Reason::not_authorized, "the user lacks the right publish on the will's topic"});
  }
  namespace_context_ = &server_context_.namespace_context(rights_.home);
  if (namespace_context_->open()) attach();
}

void Connection::attach() {
  state_ = State::attaching;
  standing_ = Standing::attached;
  wire::Attach& step = request_->attach;
  farewell_.connection = step.connection = id_;
  farewell_.lease_owner = step.lease_owner = namespace_context_->lease_owner();
  step.user = rights_.user;
  step.node = server_context_.gateway.self();
  namespace_context_->enter(id_, *this);
  ++open_steps_;
  namespace_context_->step(step, [this](const Result<Decoder*>& result) {
    on_attached(result);
    --open_steps_;
    answer_ready();
  });
}

void Connection::on_attached(const Result<Decoder*>& result) {
  if (!accepted(result)) return;
  wire::Attached attached;
  (**result)(attached);
  attached_ = attached.version;
  resumed_ = attached.resumed;
  first_new_ = attached.sent;
  if (!namespace_context_->on_attached(attached_)) on_lease_owner_began(attached_ + 1);
  if (state_ == State::closed) return;
  const std::unique_ptr<Request> request = std::move(request_);
  consumer_ =
      hash(request->attach.client, namespace_context_->session_store().value + attached.salt);
  const Welcome welcome{
      attached.resumed, request->assigned ? std::string_view(request->attach.client) : "",
      static_cast<std::uint16_t>(
          std::min<std::size_t>(server_context_.config.limits.max_requests_in_flight, 0xffff)),
      kTopicAliases, assured_packet_bytes(server_context_.config.limits.max_message_bytes)};
  if (!write_welcome(channel_.output(), *dialect_, welcome)) {
    return close({Reason::packet_too_large, "the client takes no packet as large as CONNACK"});
  }
  server_context_.tracer.probe(Probe::mqtt_session_resumed, attached.resumed);
  state_ = State::open;
  began_ = server_context_.environment.clock.now();
  kept_bytes_ = will_topic_.size();
  behind_ = behind_ || attached.resumed;
  for (const auto& [filter, terms] : attached.filters) {
    if (check_subscription(filter) != Reason::not_authorized) follow(filter, terms);
  }
  if (!attached.will) return;
  last_will_ = LastWill{attached.will->record};
  route_through_store(attached.will->topic_hash);
}

void Connection::review() {
  if (state_ != State::open && state_ != State::attaching) return;
  Result<node::Rights> rights = server_context_.gateway.rights_of(credentials_);
  if (!rights) {
    if (rights.error().code != ErrorCode::denied) return give_up(rights.error());
    farewell_.keep_will = false;
    return close({Reason::not_authorized, rights.error().message});
  }
  const bool same_user = rights->user == rights_.user && rights->home == rights_.home;
  rights_ = std::move(*rights);
  const auto forbidden = [this](const auto& queue) {
    return check_subscription(std::string(wire::kQueuePrefix) + queue.first) ==
           Reason::not_authorized;
  };
  farewell_.keep_will = same_user && (will_topic_.empty() || rights_.may_publish(will_topic_));
  if (!farewell_.keep_will || std::ranges::any_of(queues_, forbidden)) {
    close({Reason::not_authorized, "the user's home or rights have changed"});
  }
}

void Connection::handle(PingRequest& /*ping*/) { expect(Type::pingresp, 0); }

void Connection::handle(Disconnect& disconnect) {
  if (disconnect.expiry_seconds.value_or(0) != 0 && !lasting_) {
    return close({Reason::protocol_error, "a session that was not to stay cannot be made to"});
  }
  farewell_.keep_will = disconnect.reason != Reason::success;
  farewell_.expiry_seconds = disconnect.expiry_seconds;
  finish();
}

Connection::Pending& Connection::expect(Type answer, PacketId id, std::size_t bytes) {
  kept_bytes_ += bytes;
  return pending_.emplace_back(Pending{.answer = answer, .id = id, .bytes = bytes});
}

std::optional<wire::SessionStoreStatus> Connection::accepted(const Result<Decoder*>& result) {
  const Result<wire::SessionStoreStatus> status = status_of(result);
  if (status && *status != wire::SessionStoreStatus::ousted) return *status;
  faltered_ = true;
  status ? on_notice(wire::SessionStoreNotice::Kind::taken_over) : give_up(status.error());
  return std::nullopt;
}

void Connection::step_for(Pending& pending, const wire::SessionStoreStep& step,
                          wire::SessionStoreStatus status, Reason reason) {
  ++pending.awaited;
  namespace_context_->step(step, [=, this, &pending](const Result<Decoder*>& result) {
    if (accepted(result) == status && !is_failure(pending.reason)) pending.reason = reason;
    settle(pending);
  });
}

void Connection::settle(Pending& pending) {
  if (--pending.awaited == 0 && &pending == &pending_.front()) answer_ready();
}

void Connection::answer_ready() {
  while (!pending_.empty() && pending_.front().awaited == 0) {
    const Pending pending = std::move(pending_.front());
    pending_.pop_front();
    kept_bytes_ -= pending.bytes;
    if (pending.job) answer_job(pending);
    if (state_ != State::open || pending.answer == Type::reserved) continue;
    if (pending.answer == Type::pingresp) {
      write_ping_response(channel_.output());
    } else if (pending.answer == Type::suback || pending.answer == Type::unsuback) {
      answer_filter(pending);
    } else {
      answer_publish(pending);
    }
  }
  state_ == State::closed ? wind_up() : pump();
  throttle();
}

void Connection::throttle() {
  const node::Limits& limits = server_context_.config.limits;
  std::size_t kept = kept_bytes_;
  for (const auto& [name, jobs] : queues_) kept += jobs->bytes();
  channel_.set_kept_bytes(kept);
  const bool busy = !pending_.empty() &&
                    (pending_.size() >= limits.max_requests_in_flight ||
                     kept_bytes_ >= limits.max_buffered_bytes || server_context_.port.strained());
  channel_.pause(state_ == State::admitting || state_ == State::attaching || busy ||
                 channel_.unsent() >= limits.max_buffered_bytes);
}

void Connection::on_drained() {
  pump();
  throttle();
}

void Connection::on_shed() {
  close({Reason::quota_exceeded,
         "the node's clients are over their limit of buffered bytes (max-total-buffered-bytes)"});
}

void Connection::tick(MonotonicTime now) {
  if (state_ == State::greeting) {
    if (now - began_ <= kConnectTimeout) return;
    dialect_.reset();
    close({Reason::protocol_error, "no CONNECT has come in time"});
  } else if (state_ == State::admitting) {
    if (now - began_ <= server_context_.config.timeout) return admit();
    const bool known = namespace_context_ != nullptr && namespace_context_->obstacle();
    give_up(known ? *namespace_context_->obstacle()
                  : Error{ErrorCode::unavailable, "the node cannot reach its cluster"});
  } else if (state_ == State::open) {
    std::erase_if(stored_until_, [now](const auto& each) { return each.second < now; });
    // While the server is not reading, the client is not to blame for the silence.
    if (channel_.paused() && !pending_.empty()) began_ = now;
    if (keep_alive_ > Duration() &&
        now - std::max(began_, channel_.last_heard()) > keep_alive_ * 3 / 2) {
      close({Reason::keep_alive_timeout, "the client has been silent for too long"});
    }
  } else if (state_ == State::closed) {
    answer_ready();
  }
}

void Connection::on_lease_owner_began(wire::SessionStoreVersion began) {
  if (attached_ != wire::SessionStoreVersion() && attached_ < began) {
    close({Reason::server_unavailable, "the cluster had lost touch with this node"});
  }
}

void Connection::on_notice(wire::SessionStoreNotice::Kind kind) {
  if (kind == wire::SessionStoreNotice::Kind::messages) {
    behind_ = true;
    return pump();
  }
  kind == wire::SessionStoreNotice::Kind::expelled
      ? close({Reason::administrative_action, "an administrator has closed the connection"})
      : close({Reason::session_taken_over, "the session is no longer this connection's"});
}

void Connection::give_up(const Error& why) {
  faltered_ = true;
  close({Reason::server_unavailable, why.message});
}

void Connection::close(const Refusal& refusal) {
  if (state_ == State::closed) return;
  server_context_.refusals.note("the connection", client_, refusal);
  if (state_ == State::open) {
    write_refusal(channel_.output(), *dialect_, Type::disconnect, refusal);
  } else if (dialect_) {
    write_refusal(channel_.output(), *dialect_, Type::connack, refusal);
    farewell_.keep_will = false;
  }
  finish();
}

void Connection::finish() {
  if (state_ == State::closed) return;
  if (std::exchange(state_, State::closed) != State::greeting) --server_context_.clients;
  lifetime_.renew();
  channel_.close();
  in_flight_.clear();
  queues_.clear();
  while (!followed_.empty()) unfollow(std::string(followed_.begin()->first));
  if (namespace_context_ != nullptr) namespace_context_->leave(id_);
  wind_up();
}

void Connection::wind_up() {
  // Detaching publishes the will, which must follow the client's last messages in every
  // destination.
  if (standing_ == Standing::attached && (pending_.empty() || !farewell_.keep_will)) {
    standing_ = Standing::detaching;
    farewell_.sent = cursor_;
    namespace_context_->step(farewell_, [this](const Result<Decoder*>& result) {
      // If the detach has failed, the next tick tries again.
      standing_ = status_of(result) ? Standing::unknown : Standing::attached;
      if (standing_ == Standing::unknown) wind_up();
    });
  }
  if (standing_ == Standing::unknown && pending_.empty() && open_steps_ == 0) channel_.release();
}

}  // namespace weir::mqtt
