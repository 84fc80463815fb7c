#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/routing/filter_index.h"
#include "core/wire/session_store.h"

namespace weir::session_store {

/// The version at which the session began.
using SessionNumber = wire::SessionStoreVersion;

/// Finds the sessions that subscribe to a topic. The index is derived from their filters, and is
/// not saved.
class SubscriptionIndex {
 public:
  /// The sessions that have one filter.
  struct SubscriberSet {
    std::string filter;
    bool shared = false;
    std::map<SessionNumber, wire::Terms> members{};
  };

  /// `set` and `remove` ignore a filter that names a queue.
  void set(const std::string& filter, SessionNumber session, const wire::Terms& terms);
  /// Says whether that was the filter's last session.
  bool remove(const std::string& filter, SessionNumber session);

  [[nodiscard]] bool empty() const { return subscriber_sets_.empty(); }
  /// In the order of their filters. The result lasts until the next call of any method.
  const std::vector<const SubscriberSet*>& match(std::string_view topic);

 private:
  using Target = routing::FilterIndex::Target;

  routing::FilterIndex index_;
  std::map<std::string, Target> targets_;
  std::map<Target, SubscriberSet> subscriber_sets_;
  Target last_target_ = 0;
  /// The topic of the cached match. Empty if a subscriber set has been added or removed since.
  std::string matched_topic_;
  std::vector<Target> matched_targets_;
  std::vector<const SubscriberSet*> matched_;
};

}  // namespace weir::session_store
