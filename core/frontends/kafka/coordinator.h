#pragma once

#include <optional>

#include "core/client/consumer_link.h"
#include "core/frontends/agent.h"
#include "core/frontends/kafka/status.h"
#include "core/wire/groups.h"

namespace weir::kafka {

Status status_of(wire::GroupStatus status);

/// A namespace's link to the partition that keeps its consumer groups. The partition is created on
/// first use and makes every decision, so every node is every consumer group's coordinator.
class Coordinator {
 public:
  template <class T>
  using Done = std::function<void(Checked<T>)>;

  Coordinator(Environment environment, frontends::Agent& agent, Duration timeout)
      : environment_(environment), agent_(agent), timeout_(timeout) {}

  /// `done` gets the partition's verdict, unless that is a refusal.
  void step(const wire::GroupStep& step, const Done<wire::GroupVerdict>& done);

  /// A query for the outcome of a join or a sync waits at the leader for up to `wait` before it
  /// returns nothing.
  template <class Answer>
  void ask(const wire::GroupQuery& query, Done<Answer> done, Duration wait = {}) {
    const Bytes encoded = encode(query);
    if (encoded.size() > wire::kMaxGroupStepBytes) return done(refuse(Status::message_too_large));
    when_open([=, this](bool open) {
      if (!open) return done(refuse(Status::coordinator_not_available));
      agent_.operations.long_poll<Answer>(
          {wire::DestinationKind::groups, std::string(wire::kGroupsName)}, {Route{}, encoded}, wait,
          timeout_, [done](Result<Answer> answer) {
            answer ? done(std::move(*answer)) : done(refuse(Status::coordinator_not_available));
          });
    });
  }

  void on_map() {
    if (link_) link_->on_map();
  }

 private:
  /// Opens the link if the map has the partition, and returns whether the link is open.
  bool link();
  /// Has the partition made if there is none, and tells `next` whether the link is open.
  void when_open(const std::function<void(bool)>& next);

  Environment environment_;
  frontends::Agent& agent_;
  Duration timeout_;
  std::optional<client::ConsumerLink> link_;
};

}  // namespace weir::kafka
