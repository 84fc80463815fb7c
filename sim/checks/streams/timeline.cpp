#include "sim/checks/streams/timeline.h"

#include <algorithm>

namespace weir::sim {
namespace {

bool matches(std::string_view filter, std::string_view topic) {
  if (filter == "#") return true;
  const std::size_t filter_end = filter.find('/');
  const std::size_t topic_end = topic.find('/');
  const std::string_view level = filter.substr(0, filter_end);
  if (level != "+" && level != topic.substr(0, topic_end)) return false;
  if (filter_end == std::string_view::npos) return topic_end == std::string_view::npos;
  filter.remove_prefix(filter_end + 1);
  if (topic_end == std::string_view::npos) return filter == "#";
  return matches(filter, topic.substr(topic_end + 1));
}

}  // namespace

bool matches_any(const std::vector<std::string>& filters, std::string_view topic) {
  return std::ranges::any_of(filters, [&](std::string_view filter) {
    const bool wild = filter.starts_with('+') || filter.starts_with('#');
    return !(wild && topic.starts_with('$')) && matches(filter, topic);
  });
}

std::span<const Era> Timeline::during(Moment from, Moment to, Moment Era::* in_force) const {
  std::size_t first = 0;
  std::size_t last = 0;
  for (std::size_t at = 0; at < eras.size() && eras[at].asked < to; ++at) {
    if (eras[at].*in_force < from) first = at;
    last = at;
  }
  return std::span(eras).subspan(first, last - first + 1);
}

bool Timeline::reaches(const Operation& operation, Life life) const {
  return std::ranges::any_of(during(operation),
                             [life](const Era& era) { return era.settings && era.life == life; });
}

bool Timeline::reaches_other(const Operation& operation, Life life) const {
  return std::ranges::any_of(during(operation),
                             [life](const Era& era) { return era.settings && era.life != life; });
}

}  // namespace weir::sim
