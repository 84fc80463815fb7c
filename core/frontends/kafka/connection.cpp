#include "core/frontends/kafka/connection.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace weir::kafka {
namespace {

constexpr Duration kLoginTimeout = std::chrono::seconds(30);
/// Kafka's own default is ten minutes, and its clients hang up first, after nine.
constexpr Duration kIdleTimeout = std::chrono::minutes(10);
constexpr std::size_t kMaxLoginBytes = std::size_t{64} << 10U;
/// The size, the API key, the version and the correlation id.
constexpr std::size_t kSmallestRequestBytes = 12;

bool precedes_login(std::int16_t key) {
  return key == ApiVersions::kApi.key || key == SaslHandshake::kApi.key ||
         key == SaslAuthenticate::kApi.key;
}

}  // namespace

Connection::Connection(ServerContext& server_context, frontends::Channel& channel)
    : server_context_(server_context),
      channel_(channel),
      credentials_{std::nullopt, channel.peer_identity()},
      accepted_(server_context.environment.clock.now()) {}

bool Connection::has_room(bool produce) const {
  const node::Limits& limits = server_context_.config.limits;
  const std::size_t held = kept_bytes_ + channel_.unsent();
  if (winding_down_ ||
      (held > 0 && (held >= limits.max_buffered_bytes / 2 || server_context_.port.strained())))
    return false;
  return exchanges_.empty() || (produce && exchanges_.back().header.key == Produce::kApi.key &&
                                exchanges_.size() < limits.max_requests_in_flight);
}

bool Connection::prepare(bool needs_rights) {
  const frontends::Gateway& gateway = server_context_.gateway;
  if (gateway.fresh()) {
    if (const Result<void> allowed = needs_rights ? review() : Result<void>(); !allowed) {
      close(allowed.error().message);
      return false;
    }
    if (!needs_rights || namespace_context_->catch_up()) {
      held_since_.reset();
      return true;
    }
  }
  if (!held_since_) held_since_ = server_context_.environment.clock.now();
  return false;
}

std::size_t Connection::on_input(std::string_view input) {
  std::string_view rest = input;
  while (!closed_) {
    const bool bare = login_ == Login::bare_token_due;
    if (rest.size() < (bare ? 4 : kSmallestRequestBytes)) break;
    const std::size_t size = load_big<std::uint32_t>(rest.data());
    const std::int16_t key =
        bare ? SaslAuthenticate::kApi.key : load_big<std::int16_t>(rest.data() + 4);
    const std::size_t limit =
        precedes_login(key) ? kMaxLoginBytes : server_context_.config.max_request_bytes();
    if (size > limit) {
      close(fmt::format("a request of {} bytes is over the limit of {}, or is not Kafka's", size,
                        limit));
    } else if (const std::size_t most = server_context_.config.limits.max_connections;
               namespace_context_ == nullptr && server_context_.port.channels() > most) {
      close(fmt::format("the node is at its limit of {} connections (max-connections)", most));
    } else if (!precedes_login(key) && login_ == Login::token_due) {
      close("a request came in the middle of a login");
    } else if (!has_room(key == Produce::kApi.key) || !prepare(!precedes_login(key))) {
      channel_.pause(true);
      break;
    } else if (rest.size() - 4 < size) {
      break;
    } else {
      take(Bytes::copy_of(rest.substr(4, size)));
      rest.remove_prefix(4 + size);
    }
  }
  return input.size() - rest.size();
}

void Connection::take(const Bytes& frame) {
  if (login_ == Login::bare_token_due) return take_bare_token(frame.view());
  Reader reader(frame);
  auto header = reader.read<RequestHeader>();
  Result<Request> request = read_request(header, reader);
  if (!request) return close(request.error().message);
  Exchange& exchange = exchanges_.emplace_back(Exchange{std::move(header)});
  // Nothing is left of a Produce but its records as they are stored, which are counted then.
  if (!std::holds_alternative<Produce>(*request)) keep(exchange, frame.size());
  std::visit([&](auto& each) { handle(exchange, each); }, *request);
}

void Connection::keep(Exchange& exchange, std::size_t bytes) {
  exchange.bytes += bytes;
  channel_.set_kept_bytes(kept_bytes_ += bytes);
}

Writer Connection::begin_response(const RequestHeader& header, std::string& frame) {
  Writer writer(frame);
  writer.version = header.version;
  writer.flexible = header.version >= find_api(header.key)->flexible_since;
  writer.begin_sized();
  writer(header.correlation);
  if (header.key != ApiVersions::kApi.key) writer.end_tags();
  return writer;
}

void Connection::in_turn(std::size_t count, const std::function<void(std::size_t, Callback)>& step,
                         const Callback& done, std::size_t from) {
  if (from == count) return done();
  // Goes through the loop, since a step may end at once and would then recurse.
  step(from, serving_.guard([=, this] {
    server_context_.environment.tasks.post(
        serving_.guard([=, this] { in_turn(count, step, done, from + 1); }));
  }));
}

void Connection::conclude(Exchange& exchange, std::string frame, Status error) {
  ++server_context_.responses[{exchange.header.key, error}];
  exchange.response = std::move(frame);
  answered_ = server_context_.environment.clock.now();
  bool last = false;
  for (; !exchanges_.empty() && exchanges_.front().response; exchanges_.pop_front()) {
    Exchange& next = exchanges_.front();
    if (!closed_ && !last && !next.response->empty()) {
      std::string& output = channel_.output();
      output.empty() ? output.swap(*next.response) : void(output.append(*next.response));
    }
    last = last || next.last;
    kept_bytes_ -= next.bytes;
  }
  channel_.set_kept_bytes(kept_bytes_);
  closed_ || last || (winding_down_ && exchanges_.empty()) ? close() : resume();
}

void Connection::resume() {
  if (!closed_) channel_.pause(false);
}

void Connection::tick(MonotonicTime now) {
  if (closed_) return;
  if (held_since_ && now - *held_since_ > server_context_.config.patience())
    return close("the node has no news of the catalog");
  const Duration silence = now - std::max(channel_.last_heard(), answered_);
  const bool idle =
      exchanges_.empty() &&
      (silence > kIdleTimeout ||
       (namespace_context_ == nullptr && login_ != Login::given &&
        now - accepted_ > kLoginTimeout && server_context_.gateway.serves() && !review()));
  idle ? close() : resume();
}

void Connection::wind_down() {
  winding_down_ = true;
  if (exchanges_.empty() || exchanges_.back().header.key != Produce::kApi.key) close();
}

void Connection::close(const std::string& complaint) {
  if (!std::exchange(closed_, true)) {
    if (!complaint.empty()) server_context_.complain(complaint);
    serving_.renew();
    fetcher_.reset();
    offset_lookup_.reset();
    withdraw_newcomer();
    if (!exchanges_.empty() && exchanges_.back().header.key != Produce::kApi.key)
      exchanges_.clear();
    channel_.close();
  }
  if (exchanges_.empty()) channel_.release();
}

}  // namespace weir::kafka
