#include "core/client/tracking/responses.h"

#include <fmt/core.h>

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
  return event;
}

std::optional<Message> result_for(const Message& request, const Result<std::string>& reply) {
  const std::optional<std::string_view> id = header_of(request, kRequestHeader);
  if (!id || (request.topic != stream_of(Log::command) && request.topic != stream_of(Log::query))) {
    return std::nullopt;
  }
  Message result{std::string(stream_of(Log::result)), reply ? *reply : reply.error().message};
  set_header(result, kRequestHeader, std::string(*id));
  set_header(result, kTypeHeader,
             fmt::format("{}.Result", header_of(request, kTypeHeader).value_or("")));
  if (const auto target = header_of(request, kReplyToHeader))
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
                     OffsetRange log, std::function<void(TrackingEvent)> emit)
    : environment_(environment),
      session_(session),
      instance_(std::move(instance)),
      cursor_(log.next),
      log_id_(log.stream_id),
      emit_(std::move(emit)),
      start_(environment.random.next()),
      retry_(environment) {
  listen();
}

void Responses::request(Message message, Duration timeout, Completion<std::string> done) {
  const std::string id = fmt::format("{:016x}-{}", start_, ++requested_);
  set_header(message, kRequestHeader, id);
  set_header(message, kReplyToHeader, instance_);
  emit_(about(message, {.step = TrackingEvent::Step::requested}));
  (pending_[id] = std::make_unique<Pending>(environment_.clock, std::move(done)))
      ->deadline.set(client::bounded_wait(timeout), [this, id] {
        emit_({.step = TrackingEvent::Step::timed_out, .request = id});
        finish(id, fail(no_result()));
      });
  session_.publish(std::move(message),
                   lifetime_.guard([this, id](const Result<Acknowledgement>& published) {
                     // A request that may have been stored may still be answered.
                     const std::optional<Error> failure = failure_in(published);
                     if (failure && failure->code != ErrorCode::unknown_outcome)
                       finish(id, fail(*failure));
                   }));
}

void Responses::finish(const std::string& id, Result<std::string> reply) {
  if (const auto ended = pending_.extract(id)) ended.mapped()->done(std::move(reply));
}

void Responses::listen() {
  session_.reader().scan(std::string(stream_of(Log::result)),
                         {.from = cursor_, .target = instance_}, wire::kMaxWait,
                         lifetime_.guard([this](const Result<wire::Scanned>& scanned) {
                           if (scanned) return on_scanned(*scanned);
                           if (scanned.error().code == ErrorCode::not_found) return find_log();
                           if (scanned.error().code != ErrorCode::denied)
                             return retry_.back_off([this] { listen(); });
                           // An instance that only publishes needs no right to read results.
                           abandon(scanned.error());
                           retry_.pause(std::chrono::seconds(1), [this] { listen(); });
                         }),
                         log_id_);
}

void Responses::find_log() {
  session_.reader().offsets(std::string(stream_of(Log::result)), 0,
                            lifetime_.guard([this](const Result<OffsetRange>& log) {
                              if (log && std::exchange(log_id_, log->stream_id) != log->stream_id)
                                cursor_ = Offset();
                              retry_.back_off([this] { listen(); });
                            }));
}

void Responses::on_scanned(const wire::Scanned& scanned) {
  retry_.note_progress();
  cursor_ = scanned.next;
  for (const StoredMessage& result :
       client::unpack(scanned, 0).value_or(std::vector<StoredMessage>())) {
    const std::string id(header_of(result.message, kRequestHeader).value_or(""));
    if (!pending_.contains(id)) continue;
    emit_({.step = TrackingEvent::Step::responded, .index = result.offset, .request = id});
    finish(id, reply_in(result.message));
  }
  listen();
}

void Responses::abandon(const Error& why) {
  for (const auto& [id, pending] : std::exchange(pending_, {})) pending->done(fail(why));
}

}  // namespace weir::tracking
