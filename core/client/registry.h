#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "core/base/callbacks.h"

namespace weir::client {

/// Owns a client's workers, trackers or temporary links, and tells each member of new maps.
template <class Member>
class Registry {
 public:
  using Id = std::uint64_t;

  explicit Registry(Tasks& tasks) : tasks_(tasks) {}

  Id next_id() { return ++last_id_; }
  Member& add(Id id, auto&&... arguments) {
    return *(members_[id] =
                 std::make_unique<Member>(std::forward<decltype(arguments)>(arguments)...));
  }
  /// Null once the member is closing or gone.
  [[nodiscard]] Member* find(Id id) const {
    const auto found = members_.find(id);
    return found == members_.end() ? nullptr : found->second.get();
  }

  /// Closes the member, and then discards it.
  void close(Id id, Completion<void> done) {
    auto member = members_.extract(id);
    if (!member) return tasks_.post([done = std::move(done)] { done({}); });
    leaving_.insert(std::move(member))
        .position->second->close([this, id, done = std::move(done)](const Result<void>& result) {
          discard(id);
          done(result);
        });
  }

  /// Destroys the member later, since the caller may be one of the member's own callbacks.
  void discard(Id id) {
    tasks_.post(lifetime_.guard([this, id] {
      auto gone = leaving_.contains(id) ? leaving_.extract(id) : members_.extract(id);
      // An earlier step may still lack its answer.
      if (gone) gone.mapped()->abandon({ErrorCode::closed, "the consumer was closed"});
    }));
  }

  void on_map() {
    for (const Table* table : {&members_, &leaving_}) {
      // Iterates by key, since a callback may close a member.
      for (auto next = table->begin(); next != table->end();) {
        const Id id = next->first;
        next->second->on_map();
        next = table->upper_bound(id);
      }
    }
  }

  void abandon(const Error& why) {
    leaving_.merge(members_);
    for (const auto& [id, member] : leaving_) member->abandon(why);
  }

 private:
  using Table = std::map<Id, std::unique_ptr<Member>>;

  Tasks& tasks_;
  Id last_id_ = 0;
  Table members_;
  Table leaving_;
  Lifetime lifetime_;
};

}  // namespace weir::client
