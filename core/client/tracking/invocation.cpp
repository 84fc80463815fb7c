#include "core/client/tracking/invocation.h"

#include <fmt/core.h>

#include <limits>
#include <stdexcept>
#include <utility>

#include "core/routing/topics.h"

namespace weir::tracking {
namespace {

// A handler's sends are numbered from 1. Its result and its failure report take the top numbers.
constexpr std::uint64_t kResultSend = std::numeric_limits<std::uint64_t>::max();
constexpr std::uint64_t kFailureSend = kResultSend - 1;

Error blocked_request() {
  return {ErrorCode::denied, "a dispatch interceptor has blocked the request"};
}

[[noreturn]] void give_up(const Error& error) {
  if (error.code == ErrorCode::expired) throw Overtaken{};
  if (is_worth_awaiting(error)) throw Interrupted{};
  throw std::runtime_error(error.message);
}

template <class T>
T obtain(Result<T> result) {
  if (!result) give_up(result.error());
  return std::move(*result);
}

}  // namespace

void TrackerContext::emit(TrackingEvent event) const {
  if (!runtime->traced()) return;
  event.consumer = settings().name;
  event.stream = settings().stream;
  event.partition = partition;
  event.tracker = number;
  runtime->emit(std::move(event));
}

Result<void> TrackerContext::store(ClaimEpoch claim, Offset position) const {
  Result<void> stored = call(&client::Tracker::store, claim, position);
  if (stored || stored.error().code == ErrorCode::superseded)
    emit({.step = stored ? Step::stored : Step::refused, .claim = claim, .index = position});
  return stored;
}

void TrackerContext::log(std::string_view line) const {
  runtime->log(fmt::format("consumer '{}' of {}/{}: {}", settings().name, settings().stream,
                           partition, line));
}

Invocation::Invocation(const TrackerContext& tracker_context, const Claim& claim,
                       const StoredMessage& message, const Binding& binding, std::uint32_t segment,
                       std::deque<Sent>& sent)
    : tracker_context_(tracker_context),
      message_(message),
      binding_(binding),
      sent_(sent),
      claim_(claim.epoch),
      effect_{tracker_context.consumer_id, claim.generation, static_cast<std::uint8_t>(segment),
              claim.holds(segment) ? claim.positions[segment - claim.first] : Offset(),
              message.offset} {}

std::optional<wire::Effect> Invocation::effect(std::uint64_t send) const {
  if (!deduplicated_) return std::nullopt;
  wire::Effect effect = effect_;
  effect.send = mix(binding_.identity, send);
  return effect;
}

std::string Invocation::idempotency_key() const {
  if (const auto first = header_of(message_.message, wire::kRetryKeyHeader);
      first && header_of(message_.message, wire::kRetryConsumerHeader) == consumer() &&
      header_of(message_.message, wire::kRetryHandlerHeader) == handler())
    return std::string(*first);
  return fmt::format("{:016x}-{}-{}", mix(effect_.consumer, binding_.identity), effect_.generation,
                     effect_.index);
}

TrackingEvent Invocation::event(Step step, std::uint64_t count) const {
  return about(message_.message, {.step = step,
                                  .claim = claim_,
                                  .index = message_.offset,
                                  .count = count,
                                  .handler = binding_.name,
                                  .on_every_tracker = tracker_context_.settings().ignore_segment &&
                                                      !binding_.handler.routing_key});
}

bool Invocation::dispatch(Message& message) const {
  const Message& cause = message_.message;
  std::string id = place_of(tracker_context_.settings().stream, message_);
  // A handler may pass on a copy of its message, with the headers of another cause.
  set_header(message, kRootHeader, std::string(header_of(cause, kRootHeader).value_or(id)));
  set_header(message, kCauseHeader, std::move(id));
  if (!header_of(message, "traceparent")) {
    for (const std::string_view name : {"traceparent", "tracestate"}) {
      if (const auto value = header_of(cause, name)) set_header(message, name, std::string(*value));
    }
  }
  return tracker_context_.runtime->dispatch(message, tracker_context_.settings());
}

bool Invocation::send(Message message, std::optional<wire::Effect> effect) {
  if (!dispatch(message)) return false;
  if (const Result<void> valid =
          routing::check_message(message, std::numeric_limits<std::size_t>::max());
      !valid) {
    throw std::runtime_error(valid.error().message);
  }
  TrackingEvent subject = about(
      message,
      {.step = Step::sent, .claim = claim_, .index = message_.offset, .handler = binding_.name});
  const std::size_t bytes = routing::message_bytes(message);
  sent_.push_back(
      {tracker_context_.runtime->outgoing().start_buffered<Result<Acknowledgement>>(
           bytes,
           [message = std::move(message), effect](client::Session& s, auto done) mutable {
             s.publish(std::move(message), std::move(done), effect);
           }),
       std::move(subject)});
  return true;
}

void Invocation::answer(const Result<std::string>& reply) {
  if (tracker_context_.settings().passive) return;
  if (std::optional<Message> result = result_for(message_, reply)) {
    send(std::move(*result), effect(kResultSend));
  }
}

void Invocation::report(const std::string& reason) {
  // Reporting the failure of a handler of the error log would loop for ever.
  if (tracker_context_.settings().stream == stream_of(Log::error)) return;
  constexpr std::size_t kMaxReasonBytes = 4096;
  send(message_of(HandlerFailure{consumer(), handler(), tracker_context_.settings().stream,
                                 tracker_context_.partition, message_.offset,
                                 event(Step::failed).type, reason.substr(0, kMaxReasonBytes),
                                 idempotency_key(), effects_}),
       effect(kFailureSend));
}

WallTime Invocation::schedule(std::string id, When when, Message message) {
  const std::optional<wire::Effect> identity = effect(next_send());
  if (!dispatch(message)) return {};
  TrackingEvent subject = about(message, event(Step::scheduled));
  subject.request = id;
  const WallTime due =
      obtain(client::set_timer(tracker_context_.runtime->outgoing(),
                               {std::move(id), std::move(when), std::move(message), identity})
                 .get())
          .due;
  tracker_context_.emit(std::move(subject));
  return due;
}

bool Invocation::reschedule(std::string id, When when) {
  return change_timer(Step::scheduled, std::move(id), std::move(when));
}

bool Invocation::cancel(std::string id) {
  return change_timer(Step::cancelled, std::move(id), std::nullopt);
}

bool Invocation::change_timer(Step step, std::string id, std::optional<When> when) {
  TrackingEvent subject = about({}, event(step));
  subject.request = id;
  const bool pending = obtain(
      client::change_timer(tracker_context_.runtime->outgoing(),
                           {std::move(id), std::move(when), std::nullopt, effect(next_send())}));
  if (pending) tracker_context_.emit(std::move(subject));
  return pending;
}

Async<Receipt> Invocation::execute_shown(StateRequest command,
                                         const std::function<std::string()>& show) {
  if (tracker_context_.runtime->traced()) {
    TrackingEvent subject = about({command.state, {}, command.key}, event(Step::executed));
    if (show) subject.value = show();
    tracker_context_.emit(std::move(subject));
  }
  const std::shared_ptr<detail::Gate> gate = tracker_context_.runtime->gate();
  const auto slot =
      std::make_shared<Execution>(Refused{{ErrorCode::closed, "the application has ended"}});
  // Opens the gate also when a closed client drops the callback without running it.
  const std::shared_ptr<void> opener(nullptr, [gate](void* /*nothing*/) { gate->open(); });
  const std::size_t bytes = command.body.size();
  tracker_context_.runtime->outgoing().start_buffered<Execution>(
      bytes, [command = std::move(command), effect = effect(next_send()), slot, gate, opener](
                 client::Session& s, auto done) mutable {
        s.states().execute(
            std::move(command),
            [slot, gate, opener, done](Execution execution) {
              *slot = std::move(execution);
              gate->open();
              done(Receipt());
            },
            effect);
      });
  return commands_.emplace_back(gate, [slot] {
    if (const auto* refused = std::get_if<Refused>(&*slot)) give_up(refused->error);
    if (std::holds_alternative<Unknown>(*slot)) throw Interrupted{};
    return std::get<Receipt>(*slot);
  });
}

void Invocation::await_commands() {
  while (!commands_.empty()) {
    const Async<Receipt> command = std::move(commands_.back());
    commands_.pop_back();
    command.get();
  }
}

void Invocation::outwait_commands() {
  while (!commands_.empty()) {
    try {
      await_commands();
    } catch (const std::runtime_error&) {
      continue;
    }
  }
}

Result<std::string> Invocation::query(StateRequest question) {
  Result<std::string> answer =
      tracker_context_.runtime->outgoing().call(&client::States::query, std::move(question));
  if (!answer && answer.error().code != ErrorCode::invalid_argument) give_up(answer.error());
  return answer;
}

std::string Invocation::remember(std::string_view name, const std::function<std::string()>& work) {
  effects_ = std::max<std::uint64_t>(effects_, 1);
  const std::optional<wire::Effect> identity = effect(hash(name));
  if (!identity) return work();
  std::optional<std::string> earlier =
      obtain(tracker_context_.call(&client::Tracker::recall, *identity));
  if (earlier) return std::move(*earlier);
  return obtain(tracker_context_.call(&client::Tracker::remember, *identity, work()));
}

Result<std::string> Invocation::request(Message message, const RequestOptions& options) {
  const std::uint64_t number = next_send();
  Runtime& runtime = *tracker_context_.runtime;
  const Duration timeout = options.timeout.value_or(runtime.options().request_timeout);
  if (options.id && message.topic == stream_of(Log::command)) {
    // The id does what the effect's identity otherwise does.
    if (!dispatch(message)) return fail(blocked_request());
    Result<std::string> reply = runtime.request(std::move(message), options).get();
    if (!reply && reply.error().code == ErrorCode::closed) throw Interrupted{};
    return reply;
  }
  const std::string results(stream_of(Log::result));
  std::string id = fmt::format("{}-{}", idempotency_key(), number);
  if (!effect(number)) id += fmt::format("-{:x}", random());
  const std::uint32_t partition =
      obtain(runtime.outgoing().call(&client::Reader::partition_for, results, id));
  // A redelivery must look for the result from where the first delivery did.
  const Offset cursor = once(fmt::format("weir.request.{}", number), [&] {
    return obtain(runtime.outgoing().call(&client::Reader::offsets, results, partition)).next;
  });
  set_header(message, kRequestHeader, id);
  set_header(message, kReplyToHeader, id);
  if (!send(std::move(message), effect(number))) return fail(blocked_request());
  Sent request = std::move(sent_.back());
  sent_.pop_back();
  request.subject.step = Step::requested;
  tracker_context_.emit(request.subject);
  if (const std::optional<Error> failure = failure_in(request.outcome.get())) give_up(*failure);
  return await_result(id, partition, cursor, timeout, std::move(request.subject));
}

Result<std::string> Invocation::await_result(const std::string& id, std::uint32_t partition,
                                             Offset cursor, Duration timeout,
                                             TrackingEvent subject) {
  Runtime& runtime = *tracker_context_.runtime;
  const std::string results(stream_of(Log::result));
  Clock& clock = runtime.environment().clock;
  const MonotonicTime deadline = clock.now() + client::bounded_wait(timeout);
  for (bool progress = true; progress || clock.now() < deadline;) {
    const Duration wait = std::clamp(deadline - clock.now(), Duration(), wire::kMaxWait);
    const wire::Scanned scanned =
        obtain(runtime.outgoing().call<wire::Scanned>([=](client::Session& s, auto done) {
          s.reader().scan(results, partition, {.from = cursor, .target = id}, wait, done);
        }));
    for (const StoredMessage& result :
         client::unpack(scanned, 0).value_or(std::vector<StoredMessage>())) {
      if (header_of(result.message, kRequestHeader) != id) continue;
      subject.step = Step::responded;
      subject.index = result.offset;
      tracker_context_.emit(std::move(subject));
      return reply_in(result.message);
    }
    progress = std::exchange(cursor, scanned.next) != scanned.next && wait > Duration();
  }
  subject.step = Step::timed_out;
  tracker_context_.emit(std::move(subject));
  return fail(no_result());
}

}  // namespace weir::tracking
