#include "core/routing/link.h"

#include <fmt/core.h>

#include <utility>

#include "core/base/assert.h"

namespace weir::routing {
namespace {

constexpr Duration kPingInterval = std::chrono::milliseconds(500);
constexpr Duration kSilenceLimit = std::chrono::milliseconds(2500);
constexpr Duration kBriefPatience = std::chrono::milliseconds(200);
/// More than a request takes beside its command.
constexpr std::size_t kRequestOverheadBytes = 1024;

}  // namespace

Link::Link(Environment environment, std::string address, std::optional<wire::Login> login)
    : environment_(environment),
      login_(std::move(login)),
      dialer_(environment, std::move(address),
              {[this](const wire::Welcome& welcome) {
                 welcome_ = welcome;
                 impatience_.cancel();
                 for (auto& [id, waiting] : calls_) {
                   // A closing connection ends all its calls, so none is ever sent twice.
                   WEIR_ASSERT(waiting.unsent != nullptr);
                   if (transmit(id, *waiting.unsent)) waiting.unsent.reset();
                 }
               },
               [this](wire::Response& response) { answer(response.id, response.body); },
               [this](const Error& why) { on_closed(why); }}),
      keep_alive_(environment.clock),
      impatience_(environment.clock) {}

void Link::call(wire::RequestBody&& request, Handler handler, Patience patience) {
  Call& added = calls_.try_emplace(calls_.end(), ++last_id_)->second;
  added.handler = std::move(handler);
  added.patience = patience;
  const bool open = dialer_.connection() != nullptr;
  if (!open || !transmit(last_id_, request))
    added.unsent = std::make_unique<wire::RequestBody>(std::move(request));
  if (open) return;
  if (dialer_.is_closed()) {
    dialer_.dial(login_ ? (*login_)(environment_, dialer_.address())
                        : std::make_unique<wire::Handshake>());
  }
  if (!keep_alive_.armed()) schedule_keep_alive();
  if (patience == Patience::brief && !impatience_.armed()) {
    impatience_.set(kBriefPatience, [this] { take_back_impatient(); });
  }
}

Result<wire::Welcome> Link::welcome() const {
  if (dialer_.connection() != nullptr) return welcome_;
  return fail(ErrorCode::unavailable, fmt::format("{} does not answer", dialer_.address()));
}

void Link::take_back_impatient() {
  // A handler may call again, and that request has a wait of its own.
  const wire::RequestId newest = last_id_;
  for (auto next = calls_.begin(); next != calls_.end() && next->first <= newest;) {
    const wire::RequestId id = next->first;
    if (next->second.patience == Patience::brief) {
      wire::ResponseBody error =
          Error{ErrorCode::unavailable, fmt::format("{} does not answer", dialer_.address())};
      answer(id, error);
    }
    next = calls_.upper_bound(id);
  }
}

bool Link::transmit(wire::RequestId id, const wire::RequestBody& request) {
  WEIR_ASSERT(dialer_.connection() != nullptr);
  std::size_t bytes = 0;
  if (const auto* write = std::get_if<wire::Write>(&request)) bytes = write->command.size();
  if (const auto* live = std::get_if<wire::LiveBatch>(&request)) bytes = live->messages.size();
  if (bytes + kRequestOverheadBytes > welcome_.max_frame_bytes) {
    // The node would close the connection on such a frame, and so fail the other requests too.
    wire::ResponseBody refusal =
        Error{ErrorCode::too_large,
              fmt::format("a request of {} bytes is over the limit of {} at {} (max-message-bytes)",
                          bytes, welcome_.max_frame_bytes, dialer_.address())};
    environment_.tasks.post(
        lifetime_.guard([this, id, refusal]() mutable { answer(id, refusal); }));
    return false;
  }
  dialer_.connection()->send(wire::frame_of(id, request));
  return true;
}

void Link::answer(wire::RequestId id, wire::ResponseBody& response) {
  if (auto answered = calls_.extract(id)) answered.mapped().handler(response);
}

void Link::on_closed(const Error& why) {
  ++losses_;
  impatience_.cancel();
  keep_alive_.cancel();
  const ErrorCode unsent = why.code == ErrorCode::denied ? why.code : ErrorCode::unavailable;
  for (auto& [id, lost] : std::exchange(calls_, {})) {
    wire::ResponseBody error =
        Error{lost.unsent ? unsent : ErrorCode::unknown_outcome, why.message};
    lost.handler(error);
  }
}

void Link::schedule_keep_alive() {
  keep_alive_.set(kPingInterval, [this, since = environment_.clock.now()] {
    keep_alive(/*overslept=*/environment_.clock.now() - since > 2 * kPingInterval);
  });
}

void Link::keep_alive(bool overslept) {
  schedule_keep_alive();
  if (wire::Connection* connection = dialer_.connection()) {
    connection->send(wire::Frame(wire::Ping{}));
  }
  // A process that was stopped has not read what came meanwhile, and the node has not heard it.
  if (!std::exchange(excused_, overslept) && overslept) return;
  dialer_.check_silence(kSilenceLimit);
}

}  // namespace weir::routing
