#include "core/frontends/kafka/coordinator.h"

#include <utility>

namespace weir::kafka {

Status status_of(wire::GroupStatus status) {
  using enum wire::GroupStatus;
  switch (status) {
    case done:
      return Status::none;
    case unknown_member:
      return Status::unknown_member_id;
    case other_generation:
      return Status::illegal_generation;
    case rebalancing:
      return Status::rebalance_in_progress;
    case no_common_protocol:
      return Status::inconsistent_group_protocol;
    case other_user:
      return Status::group_authorization_failed;
    case too_many_members:
      return Status::group_max_size_reached;
    case no_room:
      return Status::policy_violation;
    case not_empty:
      return Status::non_empty_group;
    case unknown_group:
      return Status::group_id_not_found;
    case fenced_instance:
      return Status::fenced_instance_id;
    case overtaken:
      break;
  }
  return Status::coordinator_not_available;
}

bool Coordinator::link() {
  const auto* groups = agent_.cluster.find(wire::DestinationKind::groups, wire::kGroupsName);
  if (!link_ && groups != nullptr)
    link_.emplace(environment_, agent_.cluster, agent_.operations, *groups, 0, timeout_);
  return link_.has_value();
}

void Coordinator::when_open(const std::function<void(bool)>& next) {
  if (link()) return next(true);
  agent_.admin.order(wire::OpenGroups{}, [this, next](const Result<void>&) { next(link()); });
}

void Coordinator::step(const wire::GroupStep& step, const Done<wire::GroupVerdict>& done) {
  const std::string encoded = encode_string(step);
  if (encoded.size() > wire::kMaxGroupStepBytes) {
    const bool commit = std::holds_alternative<wire::CommitOffsets>(step.action);
    return done(refuse(commit ? Status::invalid_commit_offset_size : Status::message_too_large));
  }
  const auto judged = [done](const Result<Decoder*>& result) {
    if (!result || (*result)->at_end()) return done(refuse(Status::coordinator_not_available));
    wire::GroupVerdict verdict;
    (**result)(verdict);
    verdict.status == wire::GroupStatus::done ? done(verdict)
                                              : done(refuse(status_of(verdict.status)));
  };
  when_open([this, encoded, judged, done](bool open) {
    open ? link_->step(encoded, client::ConsumerLink::weight_by_size(encoded), judged)
         : done(refuse(Status::coordinator_not_available));
  });
}

}  // namespace weir::kafka
