// A timer publishes its message once and not before its time, unless it was cancelled.

#include <algorithm>
#include <map>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using Sequel = TimerStory::Sequel;
using Firings = std::vector<const Firing*>;

/// With no fault, a timer is at most this late.
constexpr Duration kMostLateness = 3s;

/// How often the first message may have been published: the least, and the most.
std::pair<std::size_t, std::size_t> times_due(const TimerStory& story) {
  if (story.status != Status::ok) return {0, story.status == Status::unknown ? 1 : 0};
  if (story.sequel == Sequel::cancel && story.sequel_status == Status::ok)
    return story.was_pending ? std::pair(0, 0) : std::pair(1, 1);
  const bool may_be_gone = story.sequel == Sequel::cancel || story.sequel == Sequel::replace;
  return {may_be_gone && story.sequel_status != Status::failed ? 0 : 1, 1};
}

void check_single(const Evidence& evidence, const TimerStory& story, const Firings& firings,
                  Judge& judge) {
  const TimersRecord& record = evidence.timers;
  const auto [least, most] = times_due(story);
  judge.expect(firings.size() >= least, {}, "The timer {} never fired.", story.id);
  judge.expect(firings.size() <= most, {}, "The timer {} fired {} times, and at most {} was due.",
               story.id, firings.size(), most);
  if (firings.empty() || story.status != Status::ok) return;
  const Firing& firing = *firings.front();
  judge.expect(story.due >= story.began + *story.delay + record.least_error, {},
               "The timer {} was given a time before the end of its delay.", story.id);
  const bool moves = story.sequel == Sequel::move && story.sequel_status != Status::failed;
  const bool known = story.sequel_status == Status::ok;
  judge.expect((firing.due == story.moved_to && moves && (!known || story.was_pending)) ||
                   (firing.due == story.due && !(moves && known && story.was_pending)),
               {}, "The timer {} fired for another time than it had been given last.", story.id);
  // After a long wait the simulator may have skipped time.
  const Duration by = story.began_at + (firing.due - story.began) + kMostLateness;
  if (!moves && *story.delay < kMostLateness && record.least_error == record.most_error &&
      evidence.calm({}, story.began_at, by)) {
    judge.expect(firing.stored <= firing.due + kMostLateness, {},
                 "With no fault in its way, the timer {} was over three seconds late.", story.id);
  }
}

void check_recurring(const TimerStory& story, const Firings& firings, Judge& judge) {
  judge.expect(story.status != Status::failed || firings.empty(), {},
               "The timer {} was refused, and has fired.", story.id);
  WallTime last;
  for (const Firing* firing : firings) {
    judge.expect(firing->due.time_since_epoch() % 2s == 0s, {},
                 "The timer {} fired for a time that its expression does not name.", story.id);
    judge.expect(firing->due > std::exchange(last, firing->due), {},
                 "The timer {} fired twice for one time, or against the order of its times.",
                 story.id);
  }
  judge.expect(story.status != Status::ok || firings.empty() || firings.front()->due == story.due,
               {}, "The timer {} skipped its first time.", story.id);
  judge.expect(story.sequel_status != Status::ok || story.was_pending, {},
               "The timer {} ended, though it recurs.", story.id);
}

}  // namespace

void check_timers(const Case& run, Judge& judge) {
  const TimersRecord& record = run.evidence.timers;
  for (const std::vector<Firing>& stream : record.streams) {
    std::map<std::string, Firings> by_token;
    for (const Firing& firing : stream) {
      by_token[firing.token].push_back(&firing);
      judge.expect(firing.stored + (record.most_error - record.least_error) >= firing.due, {},
                   "The timer {} fired before its time.", firing.token);
    }
    judge.expect(stream.size() == record.streams.front().size(), {},
                 "Two streams of one topic got {} and {} messages from timers.",
                 record.streams.front().size(), stream.size());
    for (const TimerStory& story : record.stories) {
      story.delay ? check_single(run.evidence, story, by_token[story.id], judge)
                  : check_recurring(story, by_token[story.id], judge);
      if (story.sequel != Sequel::replace) continue;
      const std::size_t count = by_token[story.id + "'"].size();
      judge.expect(count == (story.sequel_status == Status::ok ? 1 : 0) ||
                       (count == 1 && story.sequel_status == Status::unknown),
                   {}, "The timer that replaced {} fired {} times.", story.id, count);
    }
  }
}

}  // namespace weir::sim
