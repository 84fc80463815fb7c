#include "core/machines/session_store/subscription_index.h"

#include <algorithm>

#include "core/base/assert.h"

namespace weir::session_store {

void SubscriptionIndex::set(const std::string& filter, SessionNumber session,
                            const wire::Terms& terms) {
  const std::optional<std::string_view> topics = wire::topic_filter_of(filter);
  if (!topics) return;
  const auto [target, added] = targets_.try_emplace(filter, last_target_ + 1);
  if (added) {
    index_.add(*topics, ++last_target_);
    subscriber_sets_[last_target_] = {filter, topics->size() != filter.size()};
    matched_topic_.clear();
  }
  subscriber_sets_.at(target->second).members[session] = terms;
}

bool SubscriptionIndex::remove(const std::string& filter, SessionNumber session) {
  const auto target = targets_.find(filter);
  if (target == targets_.end()) return false;
  auto& members = subscriber_sets_.at(target->second).members;
  members.erase(session);
  if (!members.empty()) return false;
  index_.remove(wire::topic_filter_of(filter).value(), target->second);
  subscriber_sets_.erase(target->second);
  targets_.erase(target);
  WEIR_ASSERT(targets_.size() == subscriber_sets_.size());
  matched_topic_.clear();
  return true;
}

const std::vector<const SubscriptionIndex::SubscriberSet*>& SubscriptionIndex::match(
    std::string_view topic) {
  if (topic == matched_topic_) return matched_;
  matched_topic_ = topic;
  index_.match(topic, matched_targets_);
  matched_.clear();
  for (const Target target : matched_targets_) matched_.push_back(&subscriber_sets_.at(target));
  // A replica that has loaded a snapshot has numbered its targets otherwise.
  std::ranges::sort(matched_, {}, &SubscriberSet::filter);
  return matched_;
}

}  // namespace weir::session_store
