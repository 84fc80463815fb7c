#include "core/machines/schedule/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/machines/schedule/cron.h"
#include "core/machines/stream/message_log.h"
#include "core/partition/sections.h"
#include "core/routing/topics.h"

// Why a timer's message is published once, and not before its time.
//
// A timer has two rows: its body, under its time and id, and a handle under its id alone. A chore
// reads the first bodies, and fires those whose time the chore's own stamp has reached. Firing
// erases the rows and puts the message in the outbox in one entry, so it comes wholly before or
// wholly after any step that moves or cancels the timer. The outbox does the rest.
//
// The stamp is the wall clock of the leader that logged the chore. A wrong clock changes when a
// timer fires, and never how often: a recurring timer's next time is always after its last.

namespace weir::schedule {

struct Schedule::Handle {
  WallTime due;
  std::string topic;
  /// The size of the body's row.
  std::uint64_t bytes = 0;
  /// Of its cron expression and zone. Zero unless it recurs.
  Digest rule{};
  void serialize(auto& archive) { archive(due, topic, bytes, rule); }
};

struct Schedule::Body {
  Bytes message;
  std::optional<Cron> cron{};
  /// The time that it was given, if that was past. Its row then has the time at which it was set,
  /// so that no chore has to read through the rows that earlier ones have erased.
  std::optional<WallTime> overdue{};
  void serialize(auto& archive) { archive(message, cron, overdue); }
};

namespace {

using namespace std::chrono_literals;
using partition::Section;

constexpr std::uint32_t kFewestRowsInAChore = 8;
constexpr std::uint32_t kMostRowsInAChore = 4096;
/// Each chore sorts the memtable, so timers that fall due close together share one.
constexpr Duration kPauseBetweenChores = 20ms;
constexpr std::size_t kTimersInAPage = 1024;
constexpr Duration kLongestDelay = std::chrono::years(100);
constexpr WallTime kLatestTime = std::chrono::sys_days(10000y / 1 / 1) - 1us;

std::string handle_key(std::string_view id) { return partition::key_in(Section::machine, id); }

std::string body_key(WallTime due, std::string_view id) {
  const auto time = static_cast<std::uint64_t>(due.time_since_epoch().count());
  return partition::sorted_key_in(Section::timers, time).append(id);
}

WallTime due_in(std::string_view key) {
  return WallTime(Duration(static_cast<std::int64_t>(partition::number_in_sorted(key))));
}

std::string id_in(const std::string& key) { return key.substr(partition::kSortedKeyBytes); }

/// Nothing if the command cannot be decoded.
std::optional<std::vector<wire::TimerStep>> steps_in(const Bytes& command) {
  std::vector<wire::TimerStep> steps;
  for (Decoder decoder(command); !decoder.at_end();) {
    decoder(steps.emplace_back());
    if (decoder.failed() || steps.size() > wire::kMaxStepsInACommand) return std::nullopt;
  }
  return steps;
}

std::string topic_of(const Bytes& message) {
  MessageView view;
  Decoder{message}(view);
  return std::string(view.topic);
}

Digest rule_of(const std::optional<Cron>& cron) {
  return Digest(cron ? hash(encode_string(*cron)) : 0);
}

Result<WallTime> first_time(const When& when, WallTime now) {
  if (const auto* time = std::get_if<WallTime>(&when)) {
    if (*time > kLatestTime) return fail(ErrorCode::too_large, "the time is after the year 9999");
    return std::max(*time, WallTime());
  }
  if (const auto* delay = std::get_if<Duration>(&when)) {
    if (*delay > kLongestDelay) return fail(ErrorCode::too_large, "the delay is over 100 years");
    return now + std::max(*delay, Duration());
  }
  const Cron& cron = std::get<Cron>(when);
  return check_zone(cron.zone)
      .and_then([&] { return CronTimes::parse(cron.expression); })
      .and_then([&](const CronTimes& times) -> Result<WallTime> {
        if (const std::optional<WallTime> next = times.next(now, cron.zone)) return *next;
        return fail(ErrorCode::invalid_argument,
                    fmt::format("the cron expression '{}' names no date", cron.expression));
      });
}

Result<void> check_right(const std::vector<std::string>* topics, const std::string& topic,
                         std::string_view subject) {
  const auto covers = [&topic](const std::string& filter) {
    return routing::covers(filter, topic);
  };
  if (topics == nullptr || std::ranges::any_of(*topics, covers)) return {};
  return fail(ErrorCode::denied, fmt::format("the user lacks the right publish on {}", subject));
}

}  // namespace

Schedule::Schedule(Saved saved, storage::FileSet& /*files*/, table::Table& table,
                   trace::Tracer tracer)
    : state_(std::move(saved)), table_(table), tracer_(tracer) {}

Result<void> Schedule::admit(const Bytes& command, std::size_t max_message_bytes) const {
  const auto unknown = [] {
    return fail(ErrorCode::protocol, "this node does not know that command");
  };
  const auto steps = steps_in(command);
  if (!steps || steps->empty()) return unknown();
  for (const wire::TimerStep& step : *steps) {
    if (Result<void> valid = routing::check_id(step.id); !valid) return valid;
    if (step.message.empty()) continue;
    if (Result<void> valid = stream::check_run(step.message, max_message_bytes); !valid)
      return valid;
    if (!step.when || wire::count_messages(step.message.view()) != 1) return unknown();
  }
  return {};
}

std::optional<Schedule::Handle> Schedule::handle_of(const std::string& id) const {
  table::Lookup row = table_.reader().find(handle_key(id));
  return row.value ? decode<Handle>(Bytes(std::move(*row.value))) : std::nullopt;
}

std::optional<Schedule::Body> Schedule::body_of(const std::string& id, const Handle& handle) const {
  table::Lookup row = table_.reader().find(body_key(handle.due, id));
  return row.value ? decode<Body>(Bytes(std::move(*row.value))) : std::nullopt;
}

void Schedule::fetch(const Bytes& command) {
  for (const wire::TimerStep& step : steps_in(command).value_or(std::vector<wire::TimerStep>())) {
    const std::optional<Handle> handle = handle_of(step.id);
    if (handle && step.when && step.message.empty()) static_cast<void>(body_of(step.id, *handle));
  }
}

Result<std::string> Schedule::apply(const Bytes& command, WallTime /*stamp*/) {
  return apply_steps(command, nullptr);
}

Result<std::string> Schedule::apply_within(const Bytes& command, WallTime /*stamp*/,
                                           const std::vector<std::string>& topics) {
  return apply_steps(command, &topics);
}

Result<std::string> Schedule::apply_steps(const Bytes& command,
                                          const std::vector<std::string>* topics) {
  const std::vector<wire::TimerStep> steps = steps_in(command).value();
  std::string verdicts;
  for (const wire::TimerStep& step : steps) {
    Result<std::optional<WallTime>> due = take(step, topics);
    // What an earlier step has changed is in the memtable, and the rest was fetched.
    WEIR_ASSERT(!table_.waits());
    if (!due && steps.size() == 1) return fail(std::move(due.error()));
    Encoder{verdicts}(due ? wire::TimerVerdict(*due) : std::move(due.error()));
  }
  return verdicts;
}

Result<std::optional<WallTime>> Schedule::take(const wire::TimerStep& step,
                                               const std::vector<std::string>* topics) {
  const std::optional<Handle> old = handle_of(step.id);
  Result<void> allowed;
  if (old) allowed = check_right(topics, old->topic, "the topic of the timer with that id");
  if (allowed && !step.message.empty()) {
    const std::string topic = topic_of(step.message);
    allowed = check_right(topics, topic, fmt::format("'{}'", topic.substr(0, 1024)));
  }
  if (!allowed) return fail(allowed.error());
  if (!step.when) {
    if (!old) return std::nullopt;
    erase(step.id, old->due, old->bytes);
    return old->due;
  }
  const Result<WallTime> first = first_time(*step.when, wall_);
  if (!first) return fail(first.error());
  WallTime due = *first;
  const auto* cron = std::get_if<Cron>(&*step.when);
  std::optional<Body> body = Body{step.message};
  if (step.message.empty()) body = old ? body_of(step.id, *old) : std::nullopt;
  if (!body) return std::nullopt;
  body->cron = cron != nullptr ? std::optional(*cron) : std::nullopt;
  if (old) {
    // An application that sets its recurring timer at each start must neither skip a time that is
    // due, nor get one again because the clock has gone back.
    if (cron != nullptr && old->rule == rule_of(body->cron)) due = old->due;
    tracer_.probe(Probe::timer_moved);
    erase(step.id, old->due, old->bytes);
  }
  body->overdue = cron == nullptr && due < wall_ ? std::optional(due) : std::nullopt;
  insert(step.id, body->overdue ? wall_ : due, *body);
  return due;
}

void Schedule::note_row(const std::string& key) {
  if (!state_.first || key < *state_.first) state_.first = key;
}

void Schedule::insert(const std::string& id, WallTime due, const Body& body) {
  const std::string key = body_key(due, id);
  const std::string value = encode_string(body);
  table_.put(key, value);
  table_.put(handle_key(id),
             encode_string(Handle{due, topic_of(body.message), value.size(), rule_of(body.cron)}));
  ++state_.pending;
  note_row(key);
}

void Schedule::erase(const std::string& id, WallTime due, std::uint64_t bytes) {
  table_.erase(body_key(due, id), bytes);
  table_.erase(handle_key(id), 0);
  // A salvage may have brought rows back.
  if (state_.pending > 0) --state_.pending;
}

Result<void> Schedule::apply_internal(const Bytes& /*command*/) {
  return fail(ErrorCode::incompatible, "a partition's log holds an order of a newer build");
}

void Schedule::advance(PartitionTime now, WallTime wall) {
  now_ = now;
  wall_ = std::max(wall, WallTime());
}

bool Schedule::outbox_has_room() const {
  return state_.outbox.waiting.size() < table_.sizes().queue_rows;
}

std::optional<PartitionTime> Schedule::next_due() const {
  if (!state_.first || state_.pending == 0 || !outbox_has_room()) return std::nullopt;
  return std::max<PartitionTime>(state_.resume, now_ + (due_in(*state_.first) - wall_));
}

bool Schedule::has_chore() const {
  const std::optional<PartitionTime> due = next_due();
  return due && *due <= now_;
}

void Schedule::fetch_chore() {
  if (!state_.first) return;
  table_.fetch_listing({partition::key_in(Section::timers, ""), *state_.first,
                        std::max(state_.page_rows, kFewestRowsInAChore),
                        table_.sizes().memtable_bytes / 2 + 1});
}

void Schedule::do_chore() {
  if (!state_.first) return;
  table::Listing page = table_.take_listing();
  state_.first = std::move(page.next);
  std::uint32_t fired = 0;
  for (auto& [key, value] : page.rows) {
    if (due_in(key) > wall_ || !outbox_has_room()) {
      note_row(key);
      break;
    }
    fire(key, std::move(value));
    ++fired;
  }
  if (!state_.first || due_in(*state_.first) > wall_ || !outbox_has_room())
    state_.resume = now_ + kPauseBetweenChores;
  state_.page_rows = std::min(4 * fired, kMostRowsInAChore);
}

void Schedule::fire(const std::string& key, std::string value) {
  const std::string id = id_in(key);
  const WallTime due = due_in(key);
  erase(id, due, value.size());
  const Body body = decode<Body>(Bytes(std::move(value))).value();
  Message message = decode<Message>(body.message).value();
  std::erase_if(message.headers, [](const Header& header) {
    return header.name == kTimerHeader || header.name == kDueHeader;
  });
  message.headers.push_back({std::string(kTimerHeader), id});
  message.headers.push_back(
      {std::string(kDueHeader),
       std::to_string(body.overdue.value_or(due).time_since_epoch().count())});
  if (body.cron) message.id.reset();
  outbox_.emit(encode(message), /*live=*/true);
  ++state_.fired;
  if (!body.cron) return;
  tracer_.probe(Probe::timer_recurred);
  // All the times that were missed have fired as one.
  if (const Result<WallTime> next = first_time(*body.cron, wall_)) insert(id, *next, body);
}

void Schedule::query(const Bytes& query, Completion<Bytes> done) {
  const std::optional<wire::ListTimers> request = decode<wire::ListTimers>(query);
  if (!request) return done(fail(ErrorCode::protocol, "the query cannot be decoded"));
  const TimerPage empty{.undelivered = state_.outbox.waiting.size()};
  if (!state_.first || state_.pending == 0) return done(encode(empty));
  const table::Range range{partition::key_in(Section::timers, ""),
                           std::max(request->from, *state_.first), kTimersInAPage,
                           table_.sizes().file_bytes};
  table_.list(range, [page = empty, done](Result<table::Listing> listed) mutable {
    if (!listed) return done(fail(listed.error()));
    for (auto& [key, value] : listed->rows) {
      const Body body = decode<Body>(Bytes(std::move(value))).value();
      page.timers.push_back(
          {id_in(key), body.overdue.value_or(due_in(key)), decode<Message>(body.message).value(),
           body.cron ? body.cron->expression : "", body.cron ? body.cron->zone.name : ""});
    }
    page.next = std::move(listed->next);
    done(encode(page));
  });
}

Digest Schedule::digest() const {
  // The table's own digest covers the rows.
  return Digest(mix(mix(hash(state_.first.value_or(""), state_.pending), state_.fired),
                    outbox_.shipped().value));
}

}  // namespace weir::schedule
