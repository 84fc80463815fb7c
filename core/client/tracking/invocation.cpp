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

[[noreturn]] void give_up(const Error& error) {
  if (error.code == ErrorCode::expired) throw Overtaken{};
  if (is_passing(error)) throw Interrupted{};
  throw std::runtime_error(error.message);
}

template <class T>
T obtain(Result<T> result) {
  if (!result) give_up(result.error());
  return std::move(*result);
}

}  // namespace

bool is_passing(const Error& error) {
  return error.code == ErrorCode::unavailable || error.code == ErrorCode::overloaded ||
         error.code == ErrorCode::unknown_outcome || error.code == ErrorCode::expired ||
         error.code == ErrorCode::closed;
}

void TrackerContext::emit(TrackingEvent event) const {
  if (!runtime->traced()) return;
  event.consumer = settings().name;
  event.stream = settings().stream;
  event.partition = partition;
  event.tracker = number;
  runtime->emit(std::move(event));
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

bool Invocation::send(Message message, std::optional<wire::Effect> effect) {
  if (!tracker_context_.runtime->dispatch(message, tracker_context_.settings())) return false;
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
  if (std::optional<Message> result = result_for(message_.message, reply)) {
    send(std::move(*result), effect(kResultSend));
  }
}

void Invocation::report(const std::string& reason) {
  // Reporting the failure of a handler of the error log would loop for ever.
  if (tracker_context_.settings().stream == stream_of(Log::error)) return;
  constexpr std::size_t kMaxReasonBytes = 4096;
  send(message_of(HandlerFailure{consumer(), handler(), tracker_context_.settings().stream,
                                 tracker_context_.partition, message_.offset,
                                 event(Step::failed).type, reason.substr(0, kMaxReasonBytes)}),
       effect(kFailureSend));
}

Async<Receipt> Invocation::execute(StateRequest command) {
  const std::shared_ptr<detail::Gate> gate = tracker_context_.runtime->gate();
  const auto slot =
      std::make_shared<Execution>(Refused{{ErrorCode::closed, "the application has ended"}});
  // Opens the gate also when a closed client drops the callback without running it.
  const std::shared_ptr<void> opener(nullptr, [gate](void* /*nothing*/) { gate->open(); });
  const std::size_t bytes = command.body.size();
  tracker_context_.runtime->outgoing().start_buffered<Execution>(
      bytes, [command = std::move(command), effect = effect(++sends_), slot, gate, opener](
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
  const std::optional<wire::Effect> identity = effect(hash(name));
  if (!identity) return work();
  std::optional<std::string> earlier =
      obtain(tracker_context_.call(&client::Tracker::recall, *identity));
  if (earlier) return std::move(*earlier);
  return obtain(tracker_context_.call(&client::Tracker::remember, *identity, work()));
}

Result<std::string> Invocation::request(Message message) {
  const std::uint64_t number = ++sends_;
  Runtime& runtime = *tracker_context_.runtime;
  const std::string results(stream_of(Log::result));
  std::string id = fmt::format("{}-{}", idempotency_key(), number);
  if (!effect(number)) id += fmt::format("-{:x}", random());
  // A redelivery must look for the result from where the first delivery did.
  Offset cursor = once(fmt::format("weir.request.{}", number), [&] {
    return obtain(runtime.outgoing().call(&client::Reader::offsets, results, 0U)).next;
  });
  set_header(message, kRequestHeader, id);
  set_header(message, kReplyToHeader, id);
  if (!send(std::move(message), effect(number))) {
    return fail(ErrorCode::denied, "a dispatch interceptor has blocked the request");
  }
  Sent request = std::move(sent_.back());
  sent_.pop_back();
  request.subject.step = Step::requested;
  tracker_context_.emit(request.subject);
  if (const std::optional<Error> failure = failure_in(request.outcome.get())) give_up(*failure);

  Clock& clock = runtime.environment().clock;
  const MonotonicTime deadline =
      clock.now() + client::bounded_wait(runtime.options().request_timeout);
  for (bool progress = true; progress || clock.now() < deadline;) {
    const Duration wait = std::clamp(deadline - clock.now(), Duration(), wire::kMaxWait);
    const wire::Scanned scanned =
        obtain(runtime.outgoing().call<wire::Scanned>([=](client::Session& s, auto done) {
          s.reader().scan(results, {.from = cursor, .target = id}, wait, done);
        }));
    for (const StoredMessage& result :
         client::unpack(scanned, 0).value_or(std::vector<StoredMessage>())) {
      if (header_of(result.message, kRequestHeader) != id) continue;
      request.subject.step = Step::responded;
      request.subject.index = result.offset;
      tracker_context_.emit(std::move(request.subject));
      return reply_in(result.message);
    }
    progress = std::exchange(cursor, scanned.next) != scanned.next && wait > Duration();
  }
  request.subject.step = Step::timed_out;
  tracker_context_.emit(std::move(request.subject));
  return fail(no_result());
}

}  // namespace weir::tracking
