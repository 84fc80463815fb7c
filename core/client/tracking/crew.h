#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/client/tracking/tracker_loop.h"

namespace weir::tracking {

/// Makes a call with a timeout through a client that otherwise never gives up.
template <class T>
Result<T> within(Runtime& runtime, client::Bridge& bridge,
                 std::function<void(client::Session&, Completion<T>)> begin) {
  // The application's connections are new, so each step of its start may first wait out the nodes
  // that are silent. With a shorter timeout, every start would fail at the same node.
  constexpr Duration kShortestTimeout = std::chrono::seconds(10);
  const Duration timeout = std::max(runtime.own().options().timeout, kShortestTimeout);
  return bridge.call<T>([timeout, begin = std::move(begin)](client::Session& session, auto done) {
    begin(session, session.operations().begin<T>(timeout, done).second);
  });
}

/// Some trackers, each of which runs as a task.
///
/// A consumer's first tracker also learns when its stream is given more partitions. Its task then
/// keeps a crew for each of those, so no crew changes while another task looks at it.
class Crew {
 public:
  /// Opens the consumer's trackers in all of its stream's partitions.
  Result<void> add(const std::shared_ptr<Runtime>& runtime,
                   const std::shared_ptr<const PlannedConsumer>& consumer, client::Bridge& bridge);
  /// Starts those that do not run yet. One that is `late` shows itself in the trace at once, with a
  /// claim of no segments.
  void start(Runtime& runtime, bool late = false);
  void interrupt() const;
  /// Gives the first failure.
  [[nodiscard]] Result<void> wait() const;

 private:
  struct Member {
    std::shared_ptr<TrackerLoop> loop;
    /// For a consumer's first tracker, how many partitions have trackers. Otherwise zero.
    std::uint32_t partitions = 0;
    std::optional<Async<Result<void>>> ended{};
  };

  /// Opens the trackers of the partition in `place`. With `whole`, a new consumer starts at the
  /// partition's beginning.
  Result<void> open(TrackerContext place, bool whole, std::uint32_t partitions = 0);
  /// Opens and starts the trackers of a partition that has been added. It waits while that is out
  /// of reach.
  static Crew follow(const TrackerContext& first, std::uint32_t partition);
  [[nodiscard]] bool runs() const;
  static Result<void> run_first(TrackerLoop& loop, std::uint32_t partitions);

  std::vector<Member> members_;
};

}  // namespace weir::tracking
