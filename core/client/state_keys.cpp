// Lists a state's keys in one order, though they are spread over its partitions by their hashes.
//
// Every partition gives its first keys from the cursor on, and says up to where it has looked.
// Below the lowest such place the keys of all partitions are known, so the page ends there.

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include "core/client/states.h"

namespace weir::client {
namespace {

Result<void> check_key_range(const KeyRange& range) {
  if (range.limit == 0 || range.limit > wire::kMaxKeysInAPage) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("a page has from 1 to {} keys", wire::kMaxKeysInAPage));
  }
  if (std::max(range.prefix.size(), range.from.size()) > wire::kMaxStateCommandBytes) {
    return fail(ErrorCode::too_large, fmt::format("a prefix or a cursor is at most {} bytes",
                                                  wire::kMaxStateCommandBytes));
  }
  return {};
}

/// Joins the partitions' pages into one.
class PageJoiner {
 public:
  PageJoiner(std::size_t partitions, std::uint32_t limit, Completion<KeyPage> done)
      : awaited_(partitions), limit_(limit), done_(std::move(done)) {}

  void add(Result<wire::ListedKeys> listed) {
    if (!done_) return;
    if (!listed) return std::exchange(done_, nullptr)(fail(listed.error()));
    std::ranges::move(listed->keys, std::back_inserter(page_.keys));
    if (listed->next && (!page_.next || *listed->next < *page_.next)) page_.next = listed->next;
    if (--awaited_ > 0) return;

    std::vector<std::string>& keys = page_.keys;
    std::ranges::sort(keys);
    if (page_.next) keys.erase(std::ranges::lower_bound(keys, *page_.next), keys.end());
    if (keys.size() > limit_) {
      page_.next = keys[limit_];
      keys.resize(limit_);
    }
    done_(std::move(page_));
  }

 private:
  std::size_t awaited_;
  std::uint32_t limit_;
  /// Null once a partition has failed.
  Completion<KeyPage> done_;
  KeyPage page_;
};

}  // namespace

void States::keys(const std::string& state, const KeyRange& range, Completion<KeyPage> done) {
  if (const Result<void> valid = check_key_range(range); !valid) {
    return fail_later(environment_.tasks, std::move(done), valid.error());
  }
  const MonotonicTime deadline = environment_.clock.now() + timeout_;
  const auto ask_partitions = [this, state, range, deadline,
                               done = std::move(done)](const Result<wire::DestinationMap>& found) {
    if (!found) return done(fail(found.error()));
    const auto partitions = static_cast<std::uint32_t>(found->partitions.size());
    // A little more than an even share, since the partition that has the most ends the page.
    const std::uint32_t share = std::min(range.limit, range.limit / partitions * 5 / 4 + 8);
    const wire::Query query{Route{}, wire::ListKeys{range.prefix, range.from, share}};
    const auto joiner = std::make_shared<PageJoiner>(partitions, range.limit, done);
    for (std::uint32_t index = 0; index < partitions; ++index) {
      operations_.long_poll<wire::ListedKeys>({found->kind, state, index, found->created}, query,
                                              Duration(), time_left(deadline),
                                              std::bind_front(&PageJoiner::add, joiner));
    }
  };
  const auto begun = operations_.begin<wire::DestinationMap>(timeout_, ask_partitions);
  operations_.resolve(*begun.first, {wire::DestinationKind::state, state}, begun.second);
}

}  // namespace weir::client
