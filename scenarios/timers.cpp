#include <fmt/core.h>

#include <map>

#include "scenarios/scenarios.h"
#include "sim/deployment/services.h"

namespace weir::scenarios {
namespace {

using namespace std::chrono_literals;
using Sequel = sim::TimerStory::Sequel;

constexpr std::array kAlarmStreams{"alarms", "alarm-copies"};

template <class T>
sim::Status status_of(const Result<T>& result) {
  if (result) return sim::Status::ok;
  return result.error().code == ErrorCode::unknown_outcome ? sim::Status::unknown
                                                           : sim::Status::failed;
}

Duration some_delay(sim::Caller& user) {
  if (user.random(600) == 0) return 1h;
  return Duration(user.random(user.random(2) == 0 ? 300'000 : 2'500'000));
}

void play_sequel(sim::Caller& user, sim::TimerStory& story, Message message) {
  Client& client = user.client();
  const auto note = [&story](const Result<bool>& pending) {
    story.sequel_status = status_of(pending);
    story.was_pending = pending.value_or(false);
  };
  if (story.sequel == Sequel::cancel) note(client.cancel(story.id));
  if (story.sequel == Sequel::move) {
    story.moved_to = story.due + 1us + some_delay(user) - 500ms;
    note(client.reschedule(story.id, story.moved_to));
  }
  if (story.sequel == Sequel::replace) {
    message.payload = story.id + "'";
    message.id.reset();
    story.sequel_status = status_of(client.schedule(story.id, some_delay(user), message).get());
  }
  if (story.sequel == Sequel::repeat) {
    const Result<Scheduled> again = client.schedule(story.id, *story.delay, message).get();
    story.sequel_status = status_of(again);
    sim::expect(again ? again->replayed && again->due == story.due
                      : again.error().code != ErrorCode::conflict,
                "A repeat of " + story.id + " was not known as one.");
  }
}

/// Sets a few timers at once, and then does something more to one, close to its time.
void use_timers(sim::Caller& user, std::uint64_t round) {
  sim::Stage& stage = *sim::running_stage();
  std::vector<std::pair<sim::TimerStory*, Future<Result<Scheduled>>>> calls;
  Message message;
  for (std::uint64_t left = 1 + user.random(8); left > 0; --left) {
    sim::TimerStory& story = stage.journal.evidence.timers.stories.emplace_back(
        sim::TimerStory{fmt::format("t{}.{}", round, left),
                        sim::HostClock().wall(stage.world.now()), stage.world.now()});
    if (left > 1 || user.random(8) != 0) story.delay = some_delay(user);
    message = {fmt::format("alarms/{}", user.random(2)),
               story.id + std::string(user.random(200), ' '), story.id};
    if (story.delay && user.random(3) == 0) message.id = story.id;
    calls.emplace_back(
        &story, user.client().schedule(
                    story.id, story.delay ? When(*story.delay) : Cron{"*/2 * * * * *"}, message));
  }
  for (auto& [story, call] : calls) {
    const Result<Scheduled> due = call.get();
    story->status = status_of(due);
    story->due = due.value_or(Scheduled()).due;
  }
  sim::TimerStory& story = *calls.back().first;
  if (story.status != sim::Status::ok) return;
  user.sleep(story.delay ? std::min<Duration>(*story.delay, 500ms) * user.random(5) / 3 : 2500ms);
  story.sequel = !story.delay ? Sequel::cancel
                 : message.id ? Sequel::repeat
                              : static_cast<Sequel>(1 + user.random(3));
  play_sequel(user, story, message);
}

std::vector<sim::Firing> read_firings(sim::Caller& auditor, const std::string& stream) {
  std::vector<sim::Firing> firings;
  for (const StoredMessage& stored : sim::read_stream(auditor.client(), stream)) {
    const std::string& payload = stored.message.payload.value();
    const std::string due(header_of(stored.message, kDueHeader).value());
    firings.push_back({payload.substr(0, payload.find(' ')), WallTime(Duration(std::stoll(due))),
                       stored.timestamp});
  }
  return firings;
}

void audit_timers(sim::Caller& auditor) {
  sim::Stage& stage = *sim::running_stage();
  sim::TimersRecord& record = stage.journal.evidence.timers;
  for (const sim::TimerStory& story : record.stories) {
    while (!story.delay && !auditor.client().cancel(story.id)) auditor.sleep(sim::kRetryPause);
  }
  while (auditor.client().timers().value_or(TimerPage{.undelivered = 1}).undelivered > 0)
    auditor.sleep(sim::kRetryPause);
  for (const char* stream : kAlarmStreams) record.streams.push_back(read_firings(auditor, stream));
  std::tie(record.least_error, record.most_error) = stage.cluster.wall_errors();
}

struct Hold {
  static constexpr Command<> type{"timers.Hold"};
  std::string seat;
  std::chrono::milliseconds lasts{};
  WEIR_FIELDS(seat, lasts)
};
struct Confirmed {
  static constexpr Event type{"timers.Confirmed"};
  std::string seat;
  WEIR_FIELDS(seat)
};
struct Lapsed {
  static constexpr Event type{"timers.Lapsed"};
  std::string seat;
  WEIR_FIELDS(seat)
};

/// A redelivery sets and cancels again, at another moment, and must be told what the first was.
void hold_seat(const Hold& hold, Context& context) {
  context.schedule(hold.seat, hold.lasts, Lapsed{hold.seat});
  context.sleep(Duration(context.random() % 300'000));
  if (context.cancel(hold.seat)) context.publish(Confirmed{hold.seat});
}

void check_seats(Application& auditor) {
  std::map<std::string, int> endings;
  for (const Confirmed& each : sim::logged<Confirmed>(auditor)) ++endings[each.seat];
  for (const Lapsed& each : sim::logged<Lapsed>(auditor)) ++endings[each.seat];
  for (const Hold& each : sim::logged<Hold>(auditor)) {
    sim::expect(endings[each.seat] == 1,
                fmt::format("The hold of {} ended {} times.", each.seat, endings[each.seat]));
  }
}

void deploy_timers(sim::Deployment& deployment) {
  const auto build = [](ApplicationBuilder& builder) {
    builder.add([](const Hold& hold, Context& context) { hold_seat(hold, context); });
  };
  const auto book = [](Application& guest, std::uint64_t round) {
    const std::chrono::milliseconds lasts(guest.services().random() % 300);
    guest.publish(Hold{fmt::format("seat-{}", round), lasts}).get();
  };
  deployment.stream({.name = kAlarmStreams[0], .bindings = {"alarms/#"}, .partitions = 2})
      .stream({.name = kAlarmStreams[1], .bindings = {"alarms/+"}})
      .application("seats", build, {1, 2})
      .client("user", use_timers, {12, 24})
      .workload("guest", book, {6, 12})
      .invariant("seats", check_seats)
      .check("timers", audit_timers);
}

}  // namespace

sim::Scenario timers() {
  using enum sim::FaultKind;
  return {.name = "timers",
          .deploy = deploy_timers,
          .summary = "Timers that clients and handlers set, move and cancel close to their times",
          .faults = usual_faults({{rebind, 0}, {clock_jump, 3}, {sim::FaultKind::handoff, 5}})};
}

}  // namespace weir::scenarios
