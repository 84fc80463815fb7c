#include "core/node/clients/budget.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/base/assert.h"

namespace weir::node {
namespace {

bool stalled(const Budget::BufferUsage& usage) {
  // A large frame takes its time, so one that comes at a megabyte a second is not stuck.
  return usage.age > std::chrono::seconds(2) + std::chrono::microseconds(usage.received);
}

}  // namespace

bool Budget::admits_request(std::size_t bytes, std::size_t others, bool poll) const {
  if (requests_ + bytes <= half_ / 2 || others + bytes <= small_) return true;
  // One request always fits, however large it is and however many polls there are.
  return !poll && active_ == 0;
}

void Budget::begin_request(std::size_t bytes, bool poll) {
  requests_ += bytes;
  if (!poll) ++active_;
}

void Budget::end_request(std::size_t bytes, bool poll) {
  // Each end matches one beginning.
  WEIR_ASSERT(requests_ >= bytes);
  WEIR_ASSERT(poll || active_ > 0);
  requests_ -= bytes;
  if (!poll) --active_;
}

bool Budget::admits_reply(std::size_t bytes) const {
  return !above_high_watermark() || buffers_ + bytes <= half_ - half_ / 4;
}

std::vector<partition::SessionId> Budget::victims(std::vector<BufferUsage> usages) const {
  std::vector<partition::SessionId> chosen;
  std::size_t left = buffers_;
  const auto choose = [&](BufferUsage& usage) {
    chosen.push_back(usage.session);
    left -= std::exchange(usage.bytes, 0);
  };
  // A connection that holds less is not what fills the budget.
  std::erase_if(usages, [this](const BufferUsage& usage) { return usage.bytes <= small_; });
  std::ranges::sort(usages, {},
                    [](const BufferUsage& usage) { return std::tuple(-usage.age, usage.session); });
  for (BufferUsage& usage : usages) {
    if (left > half_ / 2 && stalled(usage)) choose(usage);
  }
  if (left <= half_) return chosen;
  // The youngest go first and the oldest stays, or in a crowd no large frame would ever be whole.
  for (std::size_t place = usages.size(); place > 1 && left > half_ - half_ / 8;) {
    if (BufferUsage& usage = usages[--place]; usage.bytes > 0) choose(usage);
  }
  return chosen;
}

}  // namespace weir::node
