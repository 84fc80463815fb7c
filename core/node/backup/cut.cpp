#include "core/node/backup/cut.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"

// Why the snapshots of a cut are of one moment.
//
//   ProveLead to all  -->  PauseWrites to all  -->  (the cut)  -->  PinSnapshot to all
//
// A step begins only when every leader has answered the step before. So there is a moment at which
// all partitions are paused. A leader pins a snapshot only if it still leads and has taken no write
// since its pause. Each snapshot therefore holds all that was committed before that moment, and
// nothing that arrived after it. If any leader fails, the whole try is dropped. The first step only
// finds the leaders, so that no partition is paused while another is still electing.

namespace weir::backup {
namespace {

constexpr Duration kRenewalInterval = partition::kPinLifetime / 5;
/// After a try that failed, the clients get this many times as long as it paused them.
constexpr int kRestPerPause = 4;

}  // namespace

bool Place::follow_redirect(const wire::ResponseBody& response, std::size_t& turn) const {
  const auto* redirect = std::get_if<wire::NotLeader>(&response);
  const auto named = std::ranges::find(members, redirect ? redirect->leader : NodeId());
  if (named != members.end()) turn = static_cast<std::size_t>(named - members.begin());
  return named != members.end();
}

Cut::Cut(Environment environment, routing::Cluster& cluster, Duration pause, Callback at_cut)
    : environment_(environment),
      cluster_(cluster),
      pause_(pause),
      at_cut_(std::move(at_cut)),
      id_{partition::BackupId(environment.random.next())},
      renewal_(environment.clock),
      rest_(environment.clock) {}

void Cut::take(const Places& places, Completion<void> done) {
  release_all();
  ++id_.attempt;
  done_ = std::move(done);
  failure_.reset();
  pause_ran_out_ = false;
  paused_at_.reset();
  std::erase_if(leaders_, [&places](const auto& each) {
    const auto place = places.find(each.first);
    return place == places.end() || place->second.route != each.second.place.route;
  });
  for (const auto& [partition, place] : places) leaders_.try_emplace(partition, Leader{place});
  ask_all(partition::ProveLead{}, [this] { pause_and_pin(); });
}

void Cut::pause_and_pin() {
  // A try pauses writes once, and only after every partition has shown a leader.
  WEIR_ASSERT(!failure_ && !paused_at_);
  paused_at_ = environment_.clock.now();
  for (auto& [partition, leader] : leaders_) leader.engaged = true;
  renewal_.set(kRenewalInterval, [this] { renew_pins(); });
  ask_all(partition::PauseWrites{id_, pause_}, [this] {
    at_cut_();
    ask_all(partition::PinSnapshot{id_}, [this] { std::exchange(done_, {})({}); });
  });
}

void Cut::ask_all(const partition::BackupRequest& request, Callback next) {
  const bool seeking = std::holds_alternative<partition::ProveLead>(request);
  const Callback answered = after_calls(
      leaders_.size() + 1, [this, next = std::move(next)] { failure_ ? end_try() : next(); });
  for (auto& [partition, leader] : leaders_) {
    WEIR_ASSERT(seeking || leader.proven);
    if (seeking && leader.proven) {
      answered();
    } else {
      ask(leader, request, seeking ? leader.place.members.size() : 0, answered);
    }
  }
  answered();
}

void Cut::ask(Leader& leader, const partition::BackupRequest& request, std::size_t redirects,
              const Callback& answered) {
  const auto handle = [=, this, &leader](const wire::ResponseBody& response) {
    if (std::holds_alternative<wire::Answer>(response)) {
      leader.proven = true;
      return answered();
    }
    if (redirects > 0 && leader.place.follow_redirect(response, leader.turn)) {
      return ask(leader, request, redirects - 1, answered);
    }
    note_failure(leader, response);
    answered();
  };
  call(leader, request, lifetime_.guard(handle));
}

void Cut::note_failure(Leader& leader, const wire::ResponseBody& response) {
  // The other leaders resume their writes at once, without waiting for the slowest answer.
  if (!failure_) {
    for (const auto& [partition, each] : leaders_) {
      if (each.engaged) call(each, partition::DropCut{id_});
    }
  }
  Error why = routing::failure_of(response);
  const bool expired = why.code == ErrorCode::expired;
  if (!failure_) pause_ran_out_ = expired;
  if (!expired) {
    leader.proven = false;
    ++leader.turn;
  }
  if (expired || routing::worth_retrying(response)) why.code = ErrorCode::unavailable;
  why.message = fmt::format("copying {}: {}", leader.place.label, why.message);
  if (!failure_ || why.code != ErrorCode::unavailable) failure_ = std::move(why);
}

void Cut::end_try() {
  WEIR_ASSERT(failure_.has_value());
  for (auto& [partition, leader] : leaders_) leader.engaged = false;
  renewal_.cancel();
  const MonotonicTime now = environment_.clock.now();
  const Duration paused = std::min<Duration>(now - paused_at_.value_or(now), pause_);
  if (pause_ran_out_) pause_ = std::min(2 * pause_, partition::kLongestBackupPause);
  rest_.set(kRestPerPause * paused, [this] { std::exchange(done_, {})(fail(*failure_)); });
}

void Cut::call(const Leader& leader, const partition::BackupRequest& request,
               routing::Link::Handler handler) {
  cluster_.call(cluster_.address_of(leader.place.member(leader.turn)),
                wire::GetCopy{leader.place.route, encode(request)}, std::move(handler),
                routing::Link::Patience::brief);
}

void Cut::renew_pins() {
  for (const auto& [partition, leader] : leaders_) {
    if (leader.engaged) call(leader, partition::RenewPin{id_});
  }
  renewal_.set(kRenewalInterval, [this] { renew_pins(); });
}

void Cut::release(PartitionId partition) {
  Leader& leader = leaders_.at(partition);
  if (std::exchange(leader.engaged, false)) call(leader, partition::DropCut{id_});
}

void Cut::release_all() {
  lifetime_.renew();
  renewal_.cancel();
  rest_.cancel();
  for (const auto& [partition, leader] : leaders_) release(partition);
}

Place Cut::leader_of(PartitionId partition) const {
  const Leader& leader = leaders_.at(partition);
  return {leader.place.label, leader.place.route, {leader.place.member(leader.turn)}};
}

}  // namespace weir::backup
