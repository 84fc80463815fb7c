// The cluster serves what the rights allow, and nothing else. The model below knows filters only by
// the topics that they match, and shares no code with the nodes.

#include <algorithm>

#include "sim/checks/checks.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

using PathLevels = std::vector<std::string>;

PathLevels levels_in(std::string_view path) {
  PathLevels levels(1);
  for (const char letter : path) {
    if (letter == '/') {
      levels.emplace_back();
    } else {
      levels.back() += letter;
    }
  }
  return levels;
}

PathLevels as_granted(const std::string& filter) {
  PathLevels levels = levels_in(filter);
  std::ranges::replace(levels, std::string("{user}"), std::string(kGuest));
  return levels;
}

bool lets_through(const PathLevels& filter, const PathLevels& topic) {
  for (std::size_t level = 0; level < filter.size(); ++level) {
    if (filter[level] == "#") return true;
    if (level == topic.size() || (filter[level] != "+" && filter[level] != topic[level]))
      return false;
  }
  return filter.size() == topic.size();
}

/// Looks for a topic that `inner` matches and `outer` does not. If there is one, there is one whose
/// wildcards are all filled with a word that no filter has.
bool lies_within(const PathLevels& outer, const PathLevels& inner) {
  PathLevels topic;
  for (const std::string& level : inner) {
    if (level != "#") topic.push_back(level == "+" ? "?" : level);
  }
  if (inner.back() != "#") return lets_through(outer, topic);
  for (const std::size_t longest = topic.size() + outer.size() + 1; topic.size() <= longest;
       topic.emplace_back("?")) {
    if (!topic.empty() && !lets_through(outer, topic)) return false;
  }
  return true;
}

bool edition_allows(const Edition& edition, const AccessAttempt& attempt) {
  using enum AccessAttempt::Kind;
  const PathLevels wanted = levels_in(attempt.kind == read ? kGuardedBinding : attempt.subject);
  return std::ranges::any_of(
      attempt.kind == publish ? edition.publish : edition.consume,
      [&wanted](const std::string& filter) { return lies_within(as_granted(filter), wanted); });
}

void judge_guest(const AccessRecord& record, const AccessAttempt& attempt, Judge& judge) {
  const bool served = attempt.answer == AccessAttempt::Answer::served;
  bool explained = false;
  std::vector<std::string> in_force;
  for (std::size_t number = *attempt.oldest_edition; number <= record.editions.size(); ++number) {
    // Before the first edition there is no such user.
    const Edition edition = number == 0 ? Edition{} : record.editions[number - 1];
    if (edition.asked > attempt.ended) break;
    explained = explained || edition_allows(edition, attempt) == served;
    in_force.push_back(fmt::format("from {} the guest may publish on [{}] and consume [{}]",
                                   format_time(edition.asked), fmt::join(edition.publish, " "),
                                   fmt::join(edition.consume, " ")));
  }
  using enum AccessAttempt::Kind;
  const char* action = attempt.kind == publish ? "publish on"
                       : attempt.kind == read  ? "read of"
                                               : "subscription to";
  judge.expect(explained, {&in_force}, "At {} the guest's {} {} was {}, against its rights.",
               format_time(attempt.began), action,
               attempt.kind == read ? std::string(kGuardedStream) : attempt.subject,
               served ? "served" : "denied");
}

}  // namespace

void check_access(const Case& run, Judge& judge) {
  const AccessRecord& record = run.evidence.access;
  for (const AccessAttempt& attempt : record.attempts) {
    if (attempt.answer == AccessAttempt::Answer::none || !attempt.oldest_edition) continue;
    const bool served = attempt.answer == AccessAttempt::Answer::served;
    const std::string when = format_time(attempt.began);
    switch (attempt.kind) {
      case AccessAttempt::Kind::trespass:
        judge.expect(!served, {}, "At {} the cluster had users, yet {}.", when, attempt.subject);
        break;
      case AccessAttempt::Kind::send_effect:
        judge.expect(served, {}, "At {} a user's new effect was taken for a repeat.", when);
        break;
      case AccessAttempt::Kind::log_in:
        // The user is added before the first edition.
        judge.expect(served || attempt.oldest_edition == 0U, {},
                     "At {} a user with the right password was denied.", when);
        break;
      case AccessAttempt::Kind::publish:
      case AccessAttempt::Kind::read:
      case AccessAttempt::Kind::subscribe:
        judge_guest(record, attempt, judge);
    }
  }
}

}  // namespace weir::sim
