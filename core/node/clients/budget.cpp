#include "core/node/clients/budget.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace weir::broker {
namespace {

bool stalled(const Budget::Hoard& hoard) {
  // A large frame takes its time, so one that comes at a megabyte a second is not stuck.
  return hoard.age > std::chrono::seconds(2) + std::chrono::microseconds(hoard.received);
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
  requests_ -= bytes;
  if (!poll) --active_;
}

bool Budget::admits_reply(std::size_t bytes) const {
  return !pressed() || buffers_ + bytes <= half_ - half_ / 4;
}

std::vector<partition::SessionId> Budget::victims(std::vector<Hoard> hoards) const {
  std::vector<partition::SessionId> chosen;
  std::size_t left = buffers_;
  const auto choose = [&](Hoard& hoard) {
    chosen.push_back(hoard.session);
    left -= std::exchange(hoard.bytes, 0);
  };
  // A connection that holds less is not what fills the budget.
  std::erase_if(hoards, [this](const Hoard& hoard) { return hoard.bytes <= small_; });
  std::ranges::sort(hoards, {},
                    [](const Hoard& hoard) { return std::tuple(-hoard.age, hoard.session); });
  for (Hoard& hoard : hoards) {
    if (left > half_ / 2 && stalled(hoard)) choose(hoard);
  }
  if (left <= half_) return chosen;
  // The youngest go first and the oldest stays, or in a crowd no large frame would ever be whole.
  for (std::size_t place = hoards.size(); place > 1 && left > half_ - half_ / 8;) {
    if (Hoard& hoard = hoards[--place]; hoard.bytes > 0) choose(hoard);
  }
  return chosen;
}

}  // namespace weir::broker
