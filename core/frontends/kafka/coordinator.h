#pragma once

#include <optional>

#include "core/client/consumer_link.h"
#include "core/frontends/agent.h"
#include "core/frontends/kafka/status.h"
#include "core/wire/groups.h"

namespace weir::kafka {

Status status_of(wire::GroupStatus status);

/// A realm's link to the partition that keeps its groups, which is made when it is first needed.
/// That decides everything, so every node is every group's coordinator.
class Coordinator {
 public:
  template <class T>
  using Done = std::function<void(Checked<T>)>;

  Coordinator(Environment environment, frontends::Agent& agent, Duration timeout)
      : environment_(environment), agent_(agent), timeout_(timeout) {}

  /// Gives the verdict's generation.
  void step(const wire::GroupStep& step, Done<wire::Generation> done);

  /// A query that would be answered with nothing waits for a while first.
  template <class Answer>
  void ask(const wire::GroupQuery& query, Done<Answer> done) {
    if (encode(query).size() > wire::kMaxGroupStepBytes)
      return done(refuse(Status::message_too_large));
    ask(query, [done = std::move(done)](const Result<Bytes>& bytes) {
      std::optional<Answer> answer = bytes ? decode<Answer>(*bytes) : std::nullopt;
      answer ? done(std::move(*answer)) : done(refuse(Status::coordinator_not_available));
    });
  }

  void on_map() {
    if (link_) link_->on_map();
  }

 private:
  /// Whether the map has the partition.
  bool link();
  void when_open(const Completion<void>& next);
  void ask(const wire::GroupQuery& query, const Completion<Bytes>& done);

  Environment environment_;
  frontends::Agent& agent_;
  Duration timeout_;
  std::optional<client::ConsumerLink> link_;
};

}  // namespace weir::kafka
