#include "core/machines/hub/audience.h"

#include <algorithm>

namespace weir::hub {

void Audience::set(const std::string& filter, SessionNumber session, const wire::Terms& terms) {
  const std::optional<std::string_view> topics = wire::topic_filter_of(filter);
  if (!topics) return;
  const auto [target, added] = targets_.try_emplace(filter, last_target_ + 1);
  if (added) {
    index_.add(*topics, ++last_target_);
    circles_[last_target_] = {filter, topics->size() != filter.size()};
    matched_topic_.clear();
  }
  circles_.at(target->second).members[session] = terms;
}

bool Audience::remove(const std::string& filter, SessionNumber session) {
  const auto target = targets_.find(filter);
  if (target == targets_.end()) return false;
  auto& members = circles_.at(target->second).members;
  members.erase(session);
  if (!members.empty()) return false;
  index_.remove(wire::topic_filter_of(filter).value(), target->second);
  circles_.erase(target->second);
  targets_.erase(target);
  matched_topic_.clear();
  return true;
}

const std::vector<const Audience::Circle*>& Audience::match(std::string_view topic) {
  if (topic == matched_topic_) return matched_;
  matched_topic_ = topic;
  index_.match(topic, matched_targets_);
  matched_.clear();
  for (const Target target : matched_targets_) matched_.push_back(&circles_.at(target));
  // A replica that has loaded an image has numbered its targets otherwise.
  std::ranges::sort(matched_, {}, &Circle::filter);
  return matched_;
}

}  // namespace weir::hub
