#include "core/routing/producer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"

// Why a producer keeps order, and why each request takes effect at most once.
//
//   fresh --> in_flight --> ended
//               ^   |
//               |   v
//              waiting
//
// A request's sequence is `floor_` plus its place in `entries_`, and is the same in every try. The
// partition refuses a gap in the sequences and answers a repeat with the first receipt, so tries
// may be lost or repeated. Each try also carries the floor, which lets the partition skip the
// requests that the producer has given up.
//
// A request becomes `uncertain` when a try ends with an unknown outcome. From then on its
// `first_try` is fixed, so a partition that has forgotten the receipt answers `Expired` and does
// not apply the request again.
//
// A withdrawal first waits for all answers. A request that is not uncertain has then taken no
// effect, and ends at once. For an uncertain request the partition gives the receipt, or else
// records that no try of it will ever take effect.

namespace weir::routing {

Result<Bytes> result_of(const WriteOutcome& outcome, std::string_view doubt) {
  if (const auto* refused = std::get_if<Refused>(&outcome)) return fail(refused->error);
  if (const auto* unknown = std::get_if<Unknown>(&outcome)) {
    return fail(ErrorCode::unknown_outcome, fmt::format("{}: {}", doubt, unknown->cause.message));
  }
  const auto& result = std::get<wire::Written>(outcome).receipt.result;
  if (const auto* rejection = std::get_if<Error>(&result)) return fail(*rejection);
  return Bytes(std::get<std::string>(result));
}

Producer::Producer(Environment environment, Cluster& cluster, Settings settings)
    : environment_(environment),
      cluster_(cluster),
      settings_(std::move(settings)),
      id_(environment.random.next()),
      retry_(environment),
      expiry_(environment.clock, [this] { expire(); }),
      send_(environment.tasks, [this] { send(); }) {}

Producer::Request& Producer::push(Request request) {
  WEIR_ASSERT(!withdrawing_);
  expiry_.add(request.deadline);
  send_.request();
  return entries_.emplace_back(Entry{std::move(request)}).request;
}

Producer::Request* Producer::open_batch(MonotonicTime deadline, Duration timeout) {
  if (entries_.empty() || entries_.back().state != State::fresh) return nullptr;
  Request& last = entries_.back().request;
  const bool timely = last.deadline <= deadline && deadline - last.deadline <= timeout / 16;
  return timely && !last.id && !last.effect ? &last : nullptr;
}

void Producer::wake() {
  retry_.cancel();
  if (!entries_.empty()) send_.request();
}

void Producer::withdraw() {
  drop_ended();
  withdrawing_ = withdrawing_ || !entries_.empty();
  wake();
}

bool Producer::finish_withdrawal() {
  drop_ended();
  return entries_.empty() && std::exchange(withdrawing_, false);
}

void Producer::end_untried() {
  // Only with every answer in does `uncertain` cover all tries that may have taken effect.
  WEIR_ASSERT(withdrawing_ && in_flight_ == 0);
  for (std::size_t i = 0; i != entries_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    Entry& entry = entries_[i];
    if (entry.state == State::ended || entry.uncertain) continue;
    end(entry, Refused{{ErrorCode::superseded, "withdrawn"}});
  }
}

void Producer::send() {
  if (retry_.pausing() || ((holding_ || withdrawing_) && in_flight_ > 0)) return;
  holding_ = false;
  if (withdrawing_) end_untried();
  drop_ended();
  const wire::PartitionMap* partition = cluster_.find(settings_.partition);
  if (partition == nullptr) return;
  const bool stamp_usable = stamp_ && environment_.clock.now() - stamp_->learned <=
                                          wire::retry_window(settings_.receipt_window) / 4;
  for (std::size_t i = 0; i < std::min(entries_.size(), settings_.max_in_flight); ++i) {
    Entry& entry = entries_[i];
    if (entry.state == State::in_flight || entry.state == State::ended) continue;
    if (entry.state == State::fresh && in_flight_ > 0 && i + 1 == entries_.size() &&
        !entry.request.id && !entry.request.effect &&
        entry.request.command.size() < kSmallBatchBytes && settings_.gathers &&
        settings_.gathers()) {
      return;
    }
    // While no try can have taken effect, the next one counts as the first.
    if (!entry.uncertain) {
      if (!stamp_usable) return ask_time(*partition);
      entry.first_try = stamp_->time;
    }
    if (entry.state == State::fresh) entry.sealed = Bytes(std::move(entry.request.command));
    WEIR_ASSERT(entry.first_try.has_value());
    // A withdrawal asks the partition only about requests that may have arrived.
    WEIR_ASSERT(!withdrawing_ || entry.uncertain);
    entry.state = State::in_flight;
    ++in_flight_;
    wire::Write write{partition->route, {id_, floor_ + i, floor_},
                      entry.request.id, *entry.first_try,
                      std::nullopt,     entry.sealed};
    write.withdraw = withdrawing_;
    write.effect = entry.request.effect;
    write.ids_in_run = entry.request.ids_in_run;
    write.looks_back = entry.request.looks_back;
    if (settings_.complete) settings_.complete(write);
    cluster_.call(*partition, std::move(write),
                  lifetime_.guard([this, sequence = floor_ + i](wire::ResponseBody& response) {
                    on_answer(sequence, response);
                  }));
  }
}

void Producer::ask_time(const wire::PartitionMap& partition) {
  holding_ = true;
  if (in_flight_ > 0) return;  // The answers in flight carry the time.
  ++in_flight_;
  cluster_.call(partition, wire::Query{partition.route, wire::TimeQuery{}},
                lifetime_.guard([this](wire::ResponseBody& response) {
                  // Nothing else is sent until the time is known.
                  WEIR_ASSERT(in_flight_ == 1);
                  --in_flight_;
                  if (const auto* answer = std::get_if<wire::Answer>(&response)) {
                    learn_time(answer->time);
                  } else {
                    hold(response);
                  }
                  send_.request();
                }));
}

void Producer::learn_time(PartitionTime time) {
  if (!stamp_ || time >= stamp_->time) stamp_ = Stamp{time, environment_.clock.now()};
}

void Producer::on_answer(ProducerSequence sequence, wire::ResponseBody& response) {
  // Each try is answered once, though its request may have ended meanwhile.
  WEIR_ASSERT(in_flight_ > 0);
  WEIR_ASSERT(sequence < floor_ + entries_.size());
  --in_flight_;
  if (sequence >= floor_ && entries_[sequence - floor_].state == State::in_flight) {
    settle(entries_[sequence - floor_], response);
  }
  drop_ended();
  if (!entries_.empty()) send_.request();
}

void Producer::settle(Entry& entry, wire::ResponseBody& response) {
  WEIR_ASSERT(entry.state == State::in_flight);
  entry.state = State::waiting;
  if (auto* written = std::get_if<wire::Written>(&response)) {
    learn_time(written->time);
    retry_.note_success();
    failures_ = 0;
    return end(entry, std::move(*written));
  }
  if (const auto* expired = std::get_if<wire::Expired>(&response)) {
    learn_time(expired->time);
    if (entry.uncertain) return give_up(entry, failure_of(response));
    // The window may have been shortened since the producer was made.
    if (const Duration age = expired->time - *entry.first_try; age > Duration()) {
      settings_.receipt_window = std::min(wire::retry_window(settings_.receipt_window), age);
    }
    return hold(Error{ErrorCode::unavailable, "a commit takes longer than the receipt window"});
  }
  if (!worth_retrying(response)) return give_up(entry, failure_of(response));
  const auto* error = std::get_if<Error>(&response);
  if (error != nullptr && error->code == ErrorCode::unknown_outcome) entry.uncertain = true;
  hold(response);
}

void Producer::hold(const wire::ResponseBody& response) {
  holding_ = true;
  // Subscribers need not wait for a partition that is out of reach.
  if (settings_.fanout_needed && !std::holds_alternative<wire::Gap>(response) &&
      (std::holds_alternative<wire::FanoutNeeded>(response) ||
       ++failures_ >= kFailuresBeforeFanout)) {
    settings_.fanout_needed();
  }
  // A gap is only the result of an earlier failure, whose error is more useful to report.
  if (!retry_.last_failure() || !std::holds_alternative<wire::Gap>(response)) {
    retry_.note(failure_of(response));
  }
  if (!retry_.pausing()) retry_.back_off([this] { send(); });
}

void Producer::give_up(Entry& entry, const Error& why) {
  if (entry.uncertain || entry.state == State::in_flight) return end(entry, Unknown{why});
  end(entry, Refused{why});
}

void Producer::end(Entry& entry, const WriteOutcome& outcome) {
  // A request's callback runs once.
  WEIR_ASSERT(entry.state != State::ended);
  entry.state = State::ended;
  entry.sealed = Bytes();
  std::exchange(entry.request, {}).done(outcome);
}

void Producer::drop_ended() {
  for (; !entries_.empty() && entries_.front().state == State::ended; ++floor_) {
    entries_.pop_front();
  }
}

void Producer::abandon(const Error& why) {
  // By index, here and below: a request's callback may push another.
  for (std::size_t i = 0; i != entries_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    if (entries_[i].state != State::ended) give_up(entries_[i], why);
  }
  drop_ended();
}

void Producer::expire() {
  const MonotonicTime now = environment_.clock.now();
  for (std::size_t i = 0; i != entries_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    Entry& entry = entries_[i];
    if (entry.state == State::ended) continue;
    if (entry.request.deadline <= now) {
      give_up(entry, retry_.timed_out());
    } else {
      expiry_.add(entry.request.deadline);
    }
  }
  drop_ended();
  if (!entries_.empty()) send_.request();
}

}  // namespace weir::routing
