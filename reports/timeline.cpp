#include "reports/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "reports/canvas.h"
#include "reports/markup.h"
#include "reports/trail.h"

namespace weir::reports {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr int kTimelineWidth = 1180;
constexpr int kLaneStart = 190;
constexpr int kLaneEnd = kTimelineWidth - 14;
constexpr int kLaneHeight = 19;
constexpr int kAxisHeight = 36;

/// By the number of the line, from 1.
std::map<std::size_t, Duration> moments_of_proof(const Recording& recording) {
  std::map<std::size_t, Duration> moments;
  if (!recording.failure) return moments;
  std::size_t number = 0;
  for (const std::string& line : recording.failure->proof) {
    ++number;
    if (const std::optional<Duration> time = time_of_proof(line)) moments[number] = *time;
  }
  return moments;
}

class Lanes {
 public:
  explicit Lanes(Duration end) : end_(std::max<Duration>(end, std::chrono::milliseconds(1))) {}

  void begin(std::string_view label) {
    ++lanes_;
    svg_ += fmt::format(R"(<text x="{}" y="{}" text-anchor="end">{}</text>)", kLaneStart - 8,
                        top() + 13, as_markup(clip(label, 27)));
    bar({}, end_, Tone::plain, {}, {});
  }

  /// `label` is shown if it fits, or beside the bar if it is the only one in its lane.
  void bar(Duration from, Duration to, Tone tone, std::string_view label, std::string_view tip,
           bool alone = false) {
    if (from > end_) return;
    const int left = x_of(from);
    const int width = std::max(x_of(to) - left, 2);
    svg_ += fmt::format(
        R"(<rect x="{}" y="{}" width="{}" height="{}" fill="{}" stroke="{}"><title>{}</title></rect>)",
        left, top() + 1, width, kLaneHeight - 4, fill_of(tone),
        tone == Tone::plain ? "none" : ink_of(tone), as_markup(tip));
    const int needed = static_cast<int>(label.size()) * Canvas::kCharacterWidth + 6;
    if (label.empty() || (needed > width && !alone)) return;
    const bool before = needed > width && left + width + needed > kLaneEnd;
    const int x = needed <= width ? left + 4 : before ? left - 4 : left + width + 4;
    svg_ += fmt::format(R"(<text x="{}" y="{}" fill="{}" text-anchor="{}">{}</text>)", x,
                        top() + 13, ink_of(tone), before ? "end" : "start", as_markup(label));
  }

  std::string finish(const std::map<std::size_t, Duration>& marks) {
    const int bottom = top() + kLaneHeight;
    const double rough = Seconds(end_).count() / 12;
    const double decade = std::pow(10, std::floor(std::log10(rough)));
    const double step = decade * (rough <= 2 * decade ? 2 : rough <= 5 * decade ? 5 : 10);
    for (int tick = 0; tick * step <= Seconds(end_).count(); ++tick) {
      const int x = x_of(std::chrono::duration_cast<Duration>(Seconds(tick * step)));
      svg_ += fmt::format(R"(<text x="{}" y="{}" fill="{}" text-anchor="middle">{:g} s</text>)", x,
                          bottom + 12, ink_of(Tone::faint), tick * step);
    }
    int free_from = 0;
    for (const auto& [number, time] : marks) {
      const int x = x_of(time);
      const int badge = x < free_from && x > free_from - 60 ? free_from : x;
      free_from = badge + 19;
      svg_ += fmt::format(
          R"(<path d="M{1} 18L{0} {2}V{3}" fill="none" stroke="{4}" stroke-dasharray="3 2"/>)"
          R"(<circle cx="{1}" cy="10" r="8" fill="{4}"/>)"
          R"(<text x="{1}" y="14" fill="#fff" text-anchor="middle">{5}</text>)",
          x, badge, kAxisHeight - 10, bottom, ink_of(Tone::bad), number);
    }
    return fmt::format(R"(<svg viewBox="0 0 {} {}" font-size="12" role="img">{}</svg>)",
                       kTimelineWidth + 30, bottom + 18, svg_);
  }

 private:
  [[nodiscard]] int top() const { return kAxisHeight - 10 + (lanes_ - 1) * kLaneHeight; }
  [[nodiscard]] int x_of(Duration time) const {
    return kLaneStart + static_cast<int>((kLaneEnd - kLaneStart) * std::min(time, end_) / end_);
  }

  Duration end_;
  int lanes_ = 0;
  std::string svg_;
};

/// What follows the last fault and the proof is mostly a long, quiet audit.
Duration end_of_interest(const Recording& recording, const std::map<std::size_t, Duration>& marks) {
  if (marks.empty()) return recording.end;
  Duration last{};
  for (const auto& [number, time] : marks) last = std::max(last, time);
  for (const Incident& incident : recording.incidents) last = std::max(last, incident.from.time);
  return last * 11 / 10;
}

std::string name_of(const Recording& recording, PartitionId partition) {
  if (partition == kCatalogPartition) return "the catalog";
  const auto found = recording.partition_names.find(partition);
  if (found == recording.partition_names.end()) return fmt::format("partition {}", partition);
  constexpr std::string_view kUsual = "default/";
  const std::string& name = found->second;
  return fmt::format("{} ({})", name.substr(name.starts_with(kUsual) ? kUsual.size() : 0),
                     partition);
}

/// A lane for each instance of an application, with a bar for each call of a handler.
void add_instances(const Recording& recording, Lanes& lanes) {
  constexpr std::size_t kMostBars = 400;
  const std::vector<Trail> trails = trails_in(recording);
  std::map<std::string, std::vector<const Visit*>> by_instance;
  for (const Trail& trail : trails) {
    for (const Visit& visit : trail.visits) {
      // An instance that starts again gets a number.
      const std::string& instance = visit.tries.front()->event.instance;
      by_instance[instance.substr(0, instance.find('#'))].push_back(&visit);
    }
  }
  for (auto& [instance, visits] : by_instance) {
    lanes.begin(instance);
    visits.resize(std::min(visits.size(), kMostBars));
    for (const Visit* visit : visits) {
      const Step& call = *visit->tries.front();
      const Step& end = visit->outcome != nullptr ? *visit->outcome : call;
      const bool failed = &end == &call || end.event.step == TrackingEvent::Step::failed;
      lanes.bar(
          call.at.time, end.at.time,
          failed           ? Tone::bad
          : visit->repeats ? Tone::warning
                           : Tone::good,
          {},
          fmt::format("{} {} handles {} {}", seconds(call.at.time), call.event.handler,
                      call.event.type,
                      call.event.value.empty() ? call.event.key : clip(call.event.value, 200)));
    }
  }
}

}  // namespace

std::optional<Duration> time_of_proof(const std::string& line) {
  const std::size_t start = std::min(line.find_first_not_of(' '), line.size());
  const std::string word = line.substr(start, line.find(' ', start) - start);
  // An operation has two times, and its answer is what proves something.
  const std::size_t dots = word.find("..");
  const bool answered = dots != std::string::npos && dots + 2 < word.size();
  const std::string time = answered ? word.substr(dots + 2) : word.substr(0, dots);
  double value = 0;
  const auto parsed = std::from_chars(time.data(), time.data() + time.size(), value);
  if (parsed.ec != std::errc() || time.find('.') == std::string::npos) return std::nullopt;
  return std::chrono::round<Duration>(Seconds(value));
}

std::string timeline_svg(const Recording& recording) {
  const std::map<std::size_t, Duration> marks = moments_of_proof(recording);
  const Duration end = end_of_interest(recording, marks);
  Lanes lanes(end);
  for (const Incident& incident : recording.incidents) {
    if (incident.from.time > end) continue;
    lanes.begin("fault");
    lanes.bar(incident.from.time, incident.to, Tone::warning, clip(incident.text, 70),
              seconds(incident.from.time) + " " + incident.text, /*alone=*/true);
  }
  add_instances(recording, lanes);
  std::map<PartitionId, std::vector<const Spell*>> leaders;
  for (const Spell& spell : recording.spells) leaders[spell.partition].push_back(&spell);
  const std::vector<const Spell*> outages = std::move(leaders[PartitionId()]);
  leaders.erase(PartitionId());
  for (const std::string& node : recording.nodes) {
    lanes.begin("node " + node);
    for (const Spell* spell : outages) {
      if (spell->host != node) continue;
      lanes.bar(spell->from, spell->to, Tone::bad, "down", "down from " + seconds(spell->from));
    }
  }
  for (const auto& [partition, spells] : leaders) {
    lanes.begin("leader of " + name_of(recording, partition));
    for (const Spell* spell : spells) {
      lanes.bar(spell->from, spell->to, Tone::info, spell->host,
                spell->host + " leads from " + seconds(spell->from));
    }
  }
  return lanes.finish(marks);
}

}  // namespace weir::reports
