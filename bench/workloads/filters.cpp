#include "bench/workloads/filters.h"

#include <fmt/core.h>

#include <array>
#include <ctime>
#include <random>
#include <string>

#include "bench/results.h"
#include "core/routing/filter_index.h"

namespace weir::bench {
namespace {

using Target = routing::FilterIndex::Target;

constexpr std::size_t kFewFilters = 1000;
constexpr std::size_t kTopics = 1'000'000;
constexpr std::array<std::string_view, 4> kMetrics{"temperature", "humidity", "battery", "alarm"};

/// Topics are `fleet/REGION/SITE/DEVICE/METRIC`. A fleet grows by sites, which are all alike, so
/// the depth of a topic and the number of its matches do not depend on the size.
class Fleet {
 public:
  explicit Fleet(std::size_t filters) {
    for (std::size_t device = 0; filters_ < filters; ++device) add_device(device);
    std::mt19937_64 random(filters);
    for (std::size_t i = 0; i < kTopics; ++i) {
      const Source& source = sources_[random() % sources_.size()];
      topics_ += source.topic;
      probes_.push_back({source.topic.size(), source.digest});
      matches_ += source.matches;
    }
    sources_ = {};
  }

  /// Processor time, which leaves out the turns that other processes take.
  [[nodiscard]] double nanoseconds_per_match() const {
    std::vector<Target> found;
    std::string_view rest = topics_;
    const std::clock_t start = std::clock();
    for (const Probe& probe : probes_) {
      const std::string_view topic = rest.substr(0, probe.topic_bytes);
      rest.remove_prefix(topic.size());
      index_.match(topic, found);
      if (digest_of(found) != probe.digest) {
        throw std::runtime_error(fmt::format("the topic {} has the wrong matches", topic));
      }
    }
    return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC * 1e9 / kTopics;
  }

  [[nodiscard]] double matches_per_topic() const { return static_cast<double>(matches_) / kTopics; }

 private:
  static constexpr std::size_t kDevicesPerSite = 20;
  static constexpr std::size_t kRegions = 8;

  struct Source {
    std::string topic;
    std::uint64_t digest = 0;
    std::size_t matches = 0;
  };

  struct Probe {
    std::size_t topic_bytes = 0;
    std::uint64_t digest = 0;
  };

  static std::uint64_t digest_of(const std::vector<Target>& targets) {
    std::uint64_t digest = 0;
    for (const Target target : targets) digest = digest * 0x100000001b3U + target + 1;
    return digest;
  }

  Target add(const std::string& filter) {
    index_.add(filter, filters_);
    return filters_++;
  }

  /// Of the filters, 73% are exact, 16% have a + and 11% a #.
  void add_device(std::size_t number) {
    const std::size_t site_number = number / kDevicesPerSite;
    const std::string site =
        fmt::format("fleet/region-{}/site-{:05}", site_number % kRegions, site_number);
    const std::string device = fmt::format("device-{:07}", number);
    if (number % kDevicesPerSite == 0) {
      whole_site_ = add(site + "/#");
      site_alarms_ = add(site + "/+/alarm");
    }
    std::vector<Target> whole_device;
    if (number % 5 < 2) whole_device.push_back(add(fmt::format("{}/{}/#", site, device)));
    if (number % 5 == 2) whole_device.push_back(add(fmt::format("{}/{}/+", site, device)));
    if (number % 5 >= 3) whole_device.push_back(add(fmt::format("fleet/+/+/{}/+", device)));
    for (const std::string_view metric : kMetrics) {
      const std::string topic = fmt::format("{}/{}/{}", site, device, metric);
      std::vector<Target> expected = whole_device;
      expected.push_back(whole_site_);
      expected.push_back(metric == "alarm" ? site_alarms_ : add(topic));
      std::ranges::sort(expected);
      sources_.push_back({topic, digest_of(expected), expected.size()});
    }
  }

  routing::FilterIndex index_;
  std::size_t filters_ = 0;
  Target whole_site_ = 0;
  Target site_alarms_ = 0;
  std::vector<Source> sources_;
  /// End to end, as they would arrive, so that reading them costs the same at any size.
  std::string topics_;
  std::vector<Probe> probes_;
  std::size_t matches_ = 0;
};

}  // namespace

void compare_filter_counts(std::size_t large, std::size_t rounds) {
  const Fleet few(kFewFilters);
  const Fleet many(large);
  fmt::print("Nanoseconds to match a topic of 5 levels, with {:.2f} and {:.2f} matches for each\n",
             few.matches_per_topic(), many.matches_per_topic());
  Comparison times(fmt::format("AMONG {}", large), fmt::format("AMONG {}", kFewFilters));
  for (std::size_t round = 0; round < rounds; ++round) {
    const double among_few = few.nanoseconds_per_match();
    times.add_round(many.nanoseconds_per_match(), among_few);
  }
  times.print_medians();
  fmt::print("Every match was checked.\n");
}

}  // namespace weir::bench
