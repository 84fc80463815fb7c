#include "sim/mqtt/topics.h"

#include <array>

#include "sim/checks/protocols/mqtt_record.h"

namespace weir::sim {

std::string draw_retained_topic(Rng& rng, std::string_view owner) {
  // In the order of bytes, "a!" comes between "a" and "a/".
  constexpr std::array kLevels{"/a", "/a", "/a!", "/ab", "/"};
  std::string topic(kRetainedTopics);
  for (auto left = rng.below(3); left > 0; --left) topic += rng.pick(kLevels);
  topic.append("/").append(owner);
  if (rng.percent(30)) topic += rng.pick(kLevels);
  return topic;
}

std::string draw_device_filter(Rng& rng) {
  constexpr std::array kOthers{"mqtt/data/#", "mqtt/data/a", "mqtt/+/b", "mqtt/will/+"};
  constexpr std::array kLevels{"/+", "/+", "/+", "/+", "/a", "/a", "/ab", "/"};
  if (rng.percent(40)) return rng.pick(kOthers);
  std::string filter(kRetainedTopics);
  const bool open = rng.percent(60);
  for (auto left = rng.below(3); left > 0; --left) filter += rng.pick(kLevels);
  // The last `+` stands for an owner's name.
  filter += open ? "/#" : "/+";
  if (!open && rng.percent(25)) filter += rng.pick(kLevels);
  return filter;
}

}  // namespace weir::sim
