#include "core/client/timers.h"

#include <utility>

#include "core/client/bridge.h"
#include "core/routing/topics.h"

namespace weir::client {
namespace {

constexpr std::size_t kMaxStepsInABatch = 1024;

Place schedule_place() {
  return {wire::DestinationKind::schedule, std::string(wire::kScheduleName)};
}

Result<void> check_order(const TimerOrder& order, std::size_t max_message_bytes) {
  if (order.message && order.message->partition) {
    return fail(ErrorCode::invalid_argument,
                "a timer's message cannot name a partition; give it a key");
  }
  return routing::check_id(order.id).and_then([&] {
    return order.message ? routing::check_message(*order.message, max_message_bytes)
                         : Result<void>();
  });
}

void answer_all(const std::vector<Completion<Timers::Due>>& callbacks,
                const routing::WriteOutcome& outcome) {
  const Result<Bytes> verdicts =
      routing::result_of(outcome, "the timer may or may not have been changed");
  const Bytes encoded = verdicts.value_or(Bytes());
  Decoder decoder(encoded);
  for (const Completion<Timers::Due>& done : callbacks) {
    const auto verdict = decode_step<wire::TimerVerdict>(
        verdicts.map([&decoder](const Bytes&) { return &decoder; }));
    if (!verdict) {
      done(fail(verdict.error()));
    } else if (const auto* refusal = std::get_if<Error>(&*verdict)) {
      done(fail(*refusal));
    } else {
      const auto due = std::get<std::optional<WallTime>>(*verdict);
      done(due ? Timers::Due({*due, std::get<wire::Written>(outcome).replayed}) : std::nullopt);
    }
  }
}

}  // namespace

Timers::Timers(Environment environment, routing::Cluster& cluster, Operations& operations,
               Admin& admin, const ClientOptions& options)
    : environment_(environment),
      cluster_(cluster),
      operations_(operations),
      admin_(admin),
      timeout_(options.timeout),
      max_batch_bytes_(options.max_batch_bytes),
      max_in_flight_(options.max_batches_in_flight) {}

void Timers::order(TimerOrder order, Completion<Due> done) {
  Waiting waiting{std::move(order), environment_.clock.now() + timeout_, std::move(done)};
  if (producer_) return send(std::move(waiting));
  waiting_.push_back(std::move(waiting));
  if (waiting_.size() == 1) open();
}

void Timers::open() {
  const Place place = schedule_place();
  admin_.look_up(place.kind, place.name, [this, place](const Result<wire::DestinationMap>& found) {
    if (found || found.error().code != ErrorCode::not_found) return on_opened(found);
    admin_.create(wire::OpenSchedule{}, place.kind, place.name,
                  std::bind_front(&Timers::on_opened, this));
  });
}

void Timers::on_opened(const Result<wire::DestinationMap>& schedule) {
  if (schedule) {
    producer_.emplace(
        environment_, cluster_,
        routing::Producer::Settings{schedule->partitions.front().route.partition,
                                    schedule->options.receipt_window, max_in_flight_});
  }
  for (Waiting& each : std::exchange(waiting_, {})) {
    // Whether or not the schedule was made, no timer was changed.
    schedule ? send(std::move(each)) : each.done(fail(routing::failure_of(schedule.error())));
  }
}

void Timers::send(Waiting waiting) {
  TimerOrder& order = waiting.order;
  if (const Result<void> valid = check_order(order, cluster_.map().max_message_bytes); !valid) {
    return fail_later(environment_.tasks, std::move(waiting.done), valid.error());
  }
  const std::optional<std::string> id =
      order.message && !order.effect ? order.message->id : std::nullopt;
  const std::string step =
      encode_string(wire::TimerStep{std::move(order.id), std::move(order.when),
                                    order.message ? encode(*order.message) : Bytes()});
  routing::Producer::Request* request = producer_->open_batch(waiting.deadline, timeout_);
  if (request == nullptr || id || order.effect || batch_->size() >= kMaxStepsInABatch ||
      request->command.size() + step.size() > std::min(max_batch_bytes_, wire::kMaxBatchBytes)) {
    batch_ = std::make_shared<std::vector<Completion<Due>>>();
    request = &producer_->push(
        {{},
         id,
         waiting.deadline,
         [batch = batch_](const routing::WriteOutcome& outcome) { answer_all(*batch, outcome); },
         order.effect});
  }
  request->command += step;
  batch_->push_back(std::move(waiting.done));
}

void Timers::list(const std::string& from, Completion<TimerPage> done) {
  operations_.long_poll<TimerPage>(
      schedule_place(), {Route{}, encode(wire::ListTimers{from})}, Duration(), timeout_,
      [done = std::move(done)](Result<TimerPage> page) {
        // The first timer makes the schedule.
        done(page || page.error().code != ErrorCode::not_found ? std::move(page) : TimerPage());
      });
}

void Timers::on_map() {
  if (producer_) producer_->wake();
}

void Timers::abandon(const Error& why) {
  if (producer_) producer_->abandon(why);
  for (const Waiting& each : std::exchange(waiting_, {})) each.done(fail(why));
}

Future<Result<Scheduled>> set_timer(Bridge& bridge, TimerOrder order) {
  const std::size_t bytes = routing::message_bytes(order.message.value()) + order.id.size();
  return bridge.start_buffered<Result<Scheduled>>(
      bytes, [order = std::move(order)](Session& s, auto done) mutable {
        s.part<Timers>().order(std::move(order), [done](const Result<Timers::Due>& due) {
          done(due.and_then([](Timers::Due time) -> Result<Scheduled> {
            if (!time) return fail(undecodable_answer());
            return *time;
          }));
        });
      });
}

Result<bool> change_timer(Bridge& bridge, TimerOrder order) {
  return bridge.call(&Timers::order, std::move(order)).map(&Timers::Due::has_value);
}

}  // namespace weir::client

namespace weir {

Future<Result<Scheduled>> Client::schedule(std::string id, When when, Message message) {
  return client::set_timer(core_->bridge(), {std::move(id), std::move(when), std::move(message)});
}

Result<bool> Client::reschedule(std::string id, When when) {
  return client::change_timer(core_->bridge(), {std::move(id), std::move(when)});
}

Result<bool> Client::cancel(std::string id) {
  return client::change_timer(core_->bridge(), {std::move(id)});
}

Result<TimerPage> Client::timers(const std::string& from) {
  return core_->bridge().call(&client::Timers::list, from);
}

}  // namespace weir
