#include "core/client/tracking/responses.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

namespace weir::tracking {

void set_header(Message& message, std::string_view name, std::string value) {
  std::erase_if(message.headers, [name](const Header& header) { return header.name == name; });
  message.headers.push_back({std::string(name), std::move(value)});
}

TrackingEvent about(const Message& message, TrackingEvent event) {
  event.type = header_of(message, kTypeHeader).value_or("");
  event.topic = message.topic;
  event.key = message.key.value_or("");
  event.request = header_of(message, kRequestHeader).value_or("");
  event.cause = header_of(message, kCauseHeader).value_or("");
  constexpr std::size_t kMaxValueBytes = 1024;
  const std::string_view payload = message.payload ? std::string_view(*message.payload) : "";
  event.value =
      !event.type.empty() && payload.starts_with('{') && !detail::is_archived_struct(payload)
          ? payload.substr(0, kMaxValueBytes)
          : "";
  return event;
}

std::optional<Message> result_for(const StoredMessage& request, const Result<std::string>& reply) {
  const Message& message = request.message;
  const std::optional<std::string_view> id = header_of(message, kRequestHeader);
  if (!id || (message.topic != stream_of(Log::command) && message.topic != stream_of(Log::query))) {
    return std::nullopt;
  }
  Message result{std::string(stream_of(Log::result)), reply ? *reply : reply.error().message};
  set_header(result, kRequestHeader, std::string(*id));
  // The key chooses the partition, in which the requester looks.
  result.key = *id;
  if (message.id && header_of(message, wire::kKeepHeader)) {
    result.key = wire::kept_result_key(message.partition.value_or(0), request.offset, *message.id);
    set_header(result, wire::kKeepHeader, "");
  }
  set_header(result, kTypeHeader,
             fmt::format("{}.Result", header_of(message, kTypeHeader).value_or("")));
  if (const auto target = header_of(message, kReplyToHeader))
    set_header(result, kTargetHeader, std::string(*target));
  if (!reply)
    set_header(result, kErrorHeader, std::to_string(static_cast<int>(reply.error().code)));
  return result;
}

Result<std::string> reply_in(const Message& result) {
  const std::optional<std::string_view> code = header_of(result, kErrorHeader);
  if (!code) return result.payload.value_or("");
  auto number = static_cast<std::uint8_t>(ErrorCode::handler_failed);
  std::from_chars(code->data(), code->data() + code->size(), number);
  return fail(static_cast<ErrorCode>(number), result.payload.value_or(""));
}

bool is_passing(const Error& error) {
  return error.code == ErrorCode::unavailable || error.code == ErrorCode::overloaded ||
         error.code == ErrorCode::unknown_outcome || error.code == ErrorCode::expired ||
         error.code == ErrorCode::closed;
}

std::optional<Error> failure_in(const Result<Acknowledgement>& published) {
  if (!published) return published.error();
  for (const Copy& copy : published->copies) {
    if (const auto* refused = std::get_if<Refused>(&copy.outcome)) return refused->error;
    if (const auto* unknown = std::get_if<Unknown>(&copy.outcome)) {
      return Error{ErrorCode::unknown_outcome, unknown->cause.message};
    }
  }
  return std::nullopt;
}

Responses::Responses(Environment environment, client::Session& session, std::string instance,
                     const std::vector<OffsetRange>& log, std::function<void(TrackingEvent)> emit)
    : environment_(environment),
      session_(session),
      instance_(std::move(instance)),
      log_id_(log.front().stream_id),
      emit_(std::move(emit)),
      start_(environment.random.next()),
      retry_(environment) {
  for (const OffsetRange& partition : log) cursors_.push_back(partition.next);
  listen_to_all();
}

void Responses::request(Message message, Duration timeout, Completion<std::string> done) {
  const std::string token = fmt::format("{:016x}-{}", start_, ++requested_);
  set_header(message, kRequestHeader, token);
  set_header(message, kReplyToHeader, instance_);
  // A query changes nothing, so a repeat is simply asked again.
  if (message.topic == stream_of(Log::query)) message.id.reset();
  if (message.id) set_header(message, wire::kKeepHeader, "");
  emit_(about(message, {.step = TrackingEvent::Step::requested}));
  (pending_[token] = std::make_unique<Pending>(environment_, std::move(done)))
      ->deadline.set(client::bounded_wait(timeout), [this, token] {
        emit_({.step = TrackingEvent::Step::timed_out, .request = token});
        finish(token, fail(no_result()));
      });
  publish(token, std::move(message));
}

void Responses::publish(const std::string& token, Message message) {
  routing::Retry& retry = pending_.at(token)->retry;
  const std::optional<Message> again = message.id ? std::optional(message) : std::nullopt;
  session_.publish(
      std::move(message),
      retry.guard([this, &retry, token, again](const Result<Acknowledgement>& published) {
        const std::optional<Error> failure = failure_in(published);
        // A refusal says nothing of an earlier call with this id, so only the deadline ends these.
        if (again && failure && failure->code != ErrorCode::closed && is_passing(*failure))
          return retry.back_off([this, token, again] { publish(token, *again); });
        // A request that may have been stored may still be answered.
        if (failure && failure->code != ErrorCode::unknown_outcome)
          return finish(token, fail(*failure));
        if (failure || !again) return;
        const auto copy = std::ranges::find(published->copies, again->topic, &Copy::destination);
        if (copy == published->copies.end()) return;
        const auto& stored = std::get<Stored>(copy->outcome);
        Pending& pending = *pending_.at(token);
        pending.kept_key = wire::kept_result_key(copy->partition, stored.offset, *again->id);
        pending.missed = pending.missed || stored.replayed;
        if (pending.missed) await_kept(token, *pending.kept_key);
      }));
}

void Responses::await_kept(const std::string& token, const std::string& key) {
  routing::Retry& retry = pending_.at(token)->retry;
  session_.reader().kept_result(
      key, retry.guard([this, &retry, token, key](const Result<std::optional<Message>>& kept) {
        if (!kept && !is_passing(kept.error())) return give_up(token, kept.error());
        if (!kept || !*kept) return retry.back_off([this, token, key] { await_kept(token, key); });
        emit_({.step = TrackingEvent::Step::responded, .request = token});
        finish(token, reply_in(**kept));
      }));
}

void Responses::finish(const std::string& token, Result<std::string> reply) {
  if (const auto ended = pending_.extract(token)) ended.mapped()->done(std::move(reply));
}

void Responses::listen_to_all() {
  for (std::uint32_t partition = 0; partition < cursors_.size(); ++partition) {
    listeners_.emplace_back(environment_);
    listen(partition);
  }
}

void Responses::listen(std::uint32_t partition) {
  routing::Retry& retry = listeners_[partition];
  const Callback again = [this, partition] { listen(partition); };
  session_.reader().scan(
      std::string(stream_of(Log::result)), partition,
      {.from = cursors_[partition], .target = instance_}, wire::kMaxWait,
      retry.guard([this, &retry, partition, again](const Result<wire::Scanned>& scanned) {
        if (scanned) return on_scanned(partition, *scanned);
        if (scanned.error().code == ErrorCode::not_found) {
          listeners_.clear();
          return find_log();
        }
        if (scanned.error().code != ErrorCode::denied) return retry.back_off(again);
        // An instance that only publishes needs no right to read results.
        abandon(scanned.error());
        retry.pause(std::chrono::seconds(1), again);
      }),
      log_id_);
}

void Responses::find_log() {
  session_.admin().look_up(
      wire::DestinationKind::stream, std::string(stream_of(Log::result)),
      retry_.guard([this](const Result<wire::DestinationMap>& log) {
        if (log && std::exchange(log_id_, log->created.value) != log->created.value)
          cursors_.assign(log->partitions.size(), Offset());
        retry_.back_off([this] { listen_to_all(); });
      }));
}

void Responses::on_scanned(std::uint32_t partition, const wire::Scanned& scanned) {
  listeners_[partition].note_progress();
  cursors_[partition] = scanned.next;
  for (const StoredMessage& result :
       client::unpack(scanned, partition).value_or(std::vector<StoredMessage>())) {
    const std::string token(header_of(result.message, kRequestHeader).value_or(""));
    if (!pending_.contains(token)) continue;
    emit_({.step = TrackingEvent::Step::responded, .index = result.offset, .request = token});
    finish(token, reply_in(result.message));
  }
  if (scanned.missed > 0) {
    for (const auto& [token, pending] : pending_) {
      if (!std::exchange(pending->missed, true) && pending->kept_key)
        await_kept(token, *pending->kept_key);
    }
  }
  listen(partition);
}

void Responses::abandon(const Error& why) {
  giving_up_ = true;
  for (const auto& [id, pending] : std::exchange(pending_, {})) pending->done(fail(why));
  giving_up_ = false;
}

void Responses::give_up(const std::string& token, const Error& why) {
  giving_up_ = true;
  finish(token, fail(why));
  giving_up_ = false;
}

}  // namespace weir::tracking
