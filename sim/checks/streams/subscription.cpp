// A subscriber gets only what matches, each publisher's messages in order, and none twice. Unless
// a fault touches a message's way it gets all of it, or just one member of its group does.

#include <algorithm>
#include <set>
#include <unordered_map>

#include "sim/checks/checks.h"
#include "sim/checks/streams/live_routes.h"

namespace weir::sim {
namespace {

using Arrivals = std::unordered_map<std::string_view, std::vector<const Operation*>>;

struct Subscriber {
  const Operation* opening = nullptr;
  const call::Subscribe* request = nullptr;
  /// What it received, in order, with the call that gave each.
  std::vector<std::pair<const Message*, const Operation*>> received{};
  /// By token, without dead letters.
  Arrivals arrivals{};
  /// Its last call that waited out the longest delay and got nothing.
  const Operation* drained = nullptr;
  /// The first call that failed, and when its owner knew that it had ended.
  const Operation* failure = nullptr;
  Moment ended = kNever;
  /// Its call of `unsubscribe`, or the one that told it that it was too slow.
  const Operation* left = nullptr;
  /// The latest publish that has arrived and was made only once.
  const Operation* newest = nullptr;
  /// The same by task, and by client.
  std::map<std::string_view, const Operation*> latest{};

  [[nodiscard]] bool wants(const call::Publish& publish) const {
    return publish.namespace_name == request->namespace_name &&
           matches_any(request->options.filters, publish.message.topic);
  }
  /// A node that was behind has heard of it once its link has settled.
  [[nodiscard]] bool active_before(const Operation& publish) const {
    return opening->answered() && opening->completed < publish.invoked &&
           (request->answer.behind.empty() ||
            opening->completed.time + LiveRoutes::kSettle < publish.invoked.time);
  }
  [[nodiscard]] bool outlived(const Operation& publish) const {
    return (newest != nullptr && newest->invoked > publish.invoked) ||
           (drained != nullptr && drained->invoked > publish.completed);
  }
  /// Whether a later message of the same publisher shows that this one is not merely late.
  [[nodiscard]] const Operation* successor_of(const Operation& publish) const {
    const auto after = [this](std::string_view publisher, Moment moment) {
      const auto found = latest.find(publisher);
      return found != latest.end() && found->second->invoked > moment ? found->second : nullptr;
    };
    const Operation* of_task = after(publish.task, publish.invoked);
    return of_task != nullptr ? of_task : after(publish.client(), publish.completed);
  }
  [[nodiscard]] std::size_t copies_of(const Message& message) const {
    const auto found = arrivals.find(token_of(message));
    return found == arrivals.end() ? 0 : found->second.size();
  }
};

void add_receive(Subscriber& subscriber, const Operation& operation, const call::Receive& receive) {
  if (operation.error && subscriber.failure == nullptr) {
    subscriber.failure = &operation;
    if (operation.error->code == ErrorCode::overloaded) subscriber.left = &operation;
    subscriber.ended = std::min(subscriber.ended, operation.completed);
  }
  if (operation.answered() && receive.answer.empty() && receive.wait >= kLiveDelay) {
    subscriber.drained = &operation;
  }
  for (const Message& message : receive.answer) {
    // The front ends' clients keep records of their own.
    if (message.topic.starts_with(kDeviceTopics) || message.topic.starts_with(kKafkaTopics) ||
        message.topic.starts_with(kWebTopics))
      continue;
    subscriber.received.emplace_back(&message, &operation);
    if (!is_dead_letter(message)) subscriber.arrivals[token_of(message)].push_back(&operation);
  }
}

std::map<Handle, Subscriber> subscribers_in(const Evidence& evidence) {
  std::map<Handle, Subscriber> all;
  for (const Operation& operation : evidence.history) {
    if (const auto* subscribe = std::get_if<call::Subscribe>(&operation.call)) {
      Subscriber& added = all[Handle(operation.number)] = {&operation, subscribe};
      const auto death = evidence.deaths.find(operation.client());
      if (death != evidence.deaths.end()) added.ended = death->second;
      if (operation.error) added.ended = operation.completed;
    } else if (const auto* receive = std::get_if<call::Receive>(&operation.call)) {
      add_receive(all.at(receive->subscription), operation, *receive);
    } else if (const auto* leave = std::get_if<call::Unsubscribe>(&operation.call)) {
      Subscriber& leaver = all.at(leave->subscription);
      leaver.ended = std::min(leaver.ended, operation.invoked);
      if (leaver.left == nullptr) leaver.left = &operation;
    }
  }
  return all;
}

class SubscriptionCheck {
 public:
  SubscriptionCheck(const Case& run, Judge& judge)
      : run_(run),
        judge_(judge),
        routes_(run.evidence),
        subscribers_(subscribers_in(run.evidence)) {}

  void run() {
    std::map<std::pair<std::string_view, std::string_view>, Group> groups;
    for (const Operation& operation : run_.evidence.history) {
      if (std::holds_alternative<call::Publish>(operation.call)) publishes_.push_back(&operation);
    }
    for (auto& [handle, subscriber] : subscribers_) {
      check_received(subscriber);
      if (subscriber.failure != nullptr) check_ending(subscriber);
      const call::Subscribe& request = *subscriber.request;
      if (request.options.share.empty()) {
        check_group({&subscriber});
      } else {
        groups[{request.namespace_name, request.options.share}].push_back(&subscriber);
      }
    }
    for (const auto& [name, members] : groups) check_group(members);
    judge_.live_publishes = {judged_.size(), attended_.size()};
  }

 private:
  using Group = std::vector<const Subscriber*>;

  [[nodiscard]] bool calm(const Operation& party, Duration from, Duration to) const {
    return run_.evidence.calm(party.host(), from, to);
  }

  /// If not, its publisher was told of a failure, as when a handoff outlasts a short timeout.
  [[nodiscard]] static bool succeeded(const Operation& publish) {
    const auto timed_out = [](const Copy& copy) {
      const auto* refused = std::get_if<Refused>(&copy.outcome);
      return refused != nullptr && refused->error.code == ErrorCode::unavailable;
    };
    const Acknowledgement& answer = std::get<call::Publish>(publish.call).answer;
    return publish.answered() && publish.status() != Status::unknown && !answer.live_failure &&
           std::ranges::none_of(answer.copies, timed_out);
  }

  /// Whether no fault was anywhere near the publish and these subscribers.
  [[nodiscard]] bool went_smoothly(const Operation& publish, const Group& members) const {
    const auto undisturbed = [&](const Operation& party) {
      return calm(party, publish.invoked.time, publish.completed.time + kLiveDelay);
    };
    return succeeded(publish) && undisturbed(publish) &&
           std::ranges::all_of(members,
                               [&](const Subscriber* each) { return undisturbed(*each->opening); });
  }

  void check_received(Subscriber& subscriber) {
    const SubscribeOptions& options = subscriber.request->options;
    std::unordered_map<std::string_view, std::size_t> copies;
    // By client, the publishes that have arrived.
    std::map<std::string_view, std::vector<const Operation*>> before;
    for (const auto& [message, receive] : subscriber.received) {
      const std::vector<const Operation*>& publishes = run_.ledger.publishes_of(*message);
      const Operation* first = publishes.empty() ? nullptr : publishes.front();
      judge_.expect(first != nullptr && matches_any(options.filters, message->topic) &&
                        (is_dead_letter(*message) || same_data(*message, message_of(*first))),
                    {subscriber.opening, first, receive},
                    "A subscriber got a message that does not match, or that nobody published.");
      if (is_dead_letter(*message)) continue;
      const std::size_t copy = ++copies[token_of(*message)];
      judge_.expect(copy <= publishes.size() || !options.share.empty(),
                    {first, subscriber.arrivals.at(token_of(*message)).front(), receive},
                    "A subscriber got {} more often than it was published.", token_of(*message));
      if (publishes.size() > 1 || copy > 1) continue;
      std::vector<const Operation*>& earlier = before[first->client()];
      const auto overtook = std::ranges::find_if(earlier, [&](const Operation* other) {
        return other->invoked > (other->task == first->task ? first->invoked : first->completed);
      });
      judge_.expect(overtook == earlier.end(),
                    {first, overtook == earlier.end() ? nullptr : *overtook, receive},
                    "A subscriber got two messages of {} against the order of its calls.",
                    first->client());
      earlier.push_back(first);
      if (subscriber.newest == nullptr || subscriber.newest->invoked < first->invoked)
        subscriber.newest = first;
      for (const std::string_view publisher : {std::string_view(first->task), first->client()}) {
        const Operation*& latest = subscriber.latest[publisher];
        if (latest == nullptr || latest->invoked < first->invoked) latest = first;
      }
    }
  }

  /// Whether the member would have got it and said so, had it been sent there.
  [[nodiscard]] bool would_tell(const Subscriber& member, const Operation& publish,
                                bool smooth) const {
    const Operation* drained = member.drained;
    const bool passed = member.successor_of(publish) != nullptr ||
                        (drained != nullptr && drained->invoked > publish.completed &&
                         calm(*drained, drained->invoked.time, drained->completed.time));
    if (passed && smooth && member.request->answer.behind.empty()) return true;
    // Without lag on its way, it was at the member's node before any much later message.
    const bool overtaken =
        member.newest != nullptr &&
        member.newest->invoked.time > publish.completed.time + Passage::kShortestLag;
    return (passed || overtaken) && routes_.held(publish, *member.opening);
  }

  /// Whether some member must have got it, and would have said so.
  [[nodiscard]] bool is_due(const Group& members, const Operation& publish) const {
    if (!succeeded(publish)) return false;
    const bool smooth = went_smoothly(publish, members);
    bool attended = false;
    for (const Subscriber* member : members) {
      const Operation& opening = *member->opening;
      if (!member->wants(std::get<call::Publish>(publish.call))) continue;
      if (opening.invoked > publish.completed) continue;
      if ((!smooth || opening.error) && !member->request->options.share.empty() &&
          routes_.may_stray(publish, opening)) {
        return false;
      }
      if (member->ended < publish.invoked &&
          ((smooth && member->ended.time < publish.invoked.time - kLiveDelay) ||
           routes_.forgotten(publish, opening, member->left))) {
        continue;
      }
      if (!would_tell(*member, publish, smooth)) return false;
      attended |= member->active_before(publish);
    }
    return attended;
  }

  /// Whether a member had subscribed before it, and was still served after it.
  [[nodiscard]] static bool is_attended(const Group& members, const Operation& publish) {
    return std::ranges::any_of(members, [&publish](const Subscriber* member) {
      return member->wants(std::get<call::Publish>(publish.call)) && member->opening->answered() &&
             member->opening->completed < publish.invoked && member->outlived(publish);
    });
  }

  /// A subscriber that shares with nobody is a group of one.
  void check_group(const Group& members) {
    const auto smooth = [&](const Operation* publish) { return went_smoothly(*publish, members); };
    const Operation* opening = members.front()->opening;
    for (const Operation* operation : publishes_) {
      const Message& message = message_of(*operation);
      const std::vector<const Operation*>& repeats = run_.ledger.publishes_of(message);
      if (operation != repeats.front()) continue;
      std::size_t copies = 0;
      for (const Subscriber* member : members) copies += member->copies_of(message);
      std::size_t least = 0;
      for (const Operation* each : repeats) {
        if (!is_attended(members, *each)) continue;
        attended_.insert(each);
        if (!is_due(members, *each)) continue;
        judged_.insert(each);
        ++least;
      }
      if (least > 0) {
        judge_.expect(copies >= least,
                      {opening, operation, members.front()->successor_of(*operation)},
                      "With no fault on its way, {} did not reach a subscriber or its group.",
                      token_of(message));
      }
      if (copies > 0 && std::ranges::all_of(repeats, smooth)) {
        judge_.expect(copies <= repeats.size(), {opening, operation},
                      "With no fault about, {} reached a group {} times.", token_of(message),
                      copies);
      }
    }
  }

  void check_ending(const Subscriber& subscriber) {
    const Operation& failure = *subscriber.failure;
    const Operation& opening = *subscriber.opening;
    if (failure.error->code != ErrorCode::overloaded) {
      return judge_.expect(failure.error->code == ErrorCode::unavailable &&
                               !calm(opening, opening.invoked.time, failure.completed.time),
                           {&opening, &failure}, "A subscription ended, and no fault explains it.");
    }
    if (failure.error->message.find("the link") != std::string::npos &&
        routes_.congested(opening, failure.completed.time)) {
      return;
    }
    // Dead letters are larger than the messages that they were, and have another topic.
    const bool takes_dead_letters =
        std::ranges::any_of(subscriber.request->options.filters,
                            [](const std::string& each) { return each[0] == '$'; });
    std::size_t bytes = 0;
    for (const Operation* operation : publishes_) {
      const auto& publish = std::get<call::Publish>(operation->call);
      if (operation->invoked > failure.completed) break;
      if (subscriber.wants(publish)) bytes += most_bytes_of(publish.message);
      if (takes_dead_letters) bytes += 2 * most_bytes_of(publish.message);
    }
    if (std::ranges::count(subscriber.request->options.filters, kKafkaFilter) > 0) {
      for (const KafkaSend& send : run_.evidence.kafka.sends) {
        bytes += (send.idempotent ? 1 : send.tries) * (most_bytes_of({}) + send.bytes);
      }
    }
    judge_.expect(
        bytes > run_.evidence.max_subscription_bytes, {&opening, &failure},
        "A subscriber was dropped as too slow, though at most {} bytes were meant for it.", bytes);
  }

  const Case& run_;
  Judge& judge_;
  LiveRoutes routes_;
  std::map<Handle, Subscriber> subscribers_;
  std::vector<const Operation*> publishes_;
  /// The publishes that had a subscriber, and those of them whose loss would have been noticed.
  std::set<const Operation*> attended_;
  std::set<const Operation*> judged_;
};

}  // namespace

void check_subscription(const Case& run, Judge& judge) { SubscriptionCheck(run, judge).run(); }

}  // namespace weir::sim
