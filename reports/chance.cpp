#include "reports/chance.h"

#include <fmt/core.h>

#include <algorithm>

#include "reports/canvas.h"
#include "reports/markup.h"

namespace weir::reports {
namespace {

constexpr int kPlotLeft = 190;
constexpr int kPlotRight = 1166;
constexpr int kPlotTop = 10;
constexpr int kPlotBottom = 110;

bool is_certain(const Chance& chance) { return chance.failed == chance.forks; }

std::string plot_of(const Recording& recording, const std::vector<Chance>& chances, Duration end) {
  const auto x_of = [end](Duration time) {
    return kPlotLeft + static_cast<int>((kPlotRight - kPlotLeft) * std::min(time, end) / end);
  };
  std::string svg;
  const auto label = [&svg](int x, int y, std::string_view anchor, const std::string& text) {
    svg += fmt::format(R"(<text x="{}" y="{}" text-anchor="{}" fill="{}">{}</text>)", x, y, anchor,
                       ink_of(Tone::faint), text);
  };
  for (const Incident& incident : recording.incidents) {
    if (incident.from.time > end) continue;
    svg += fmt::format(
        R"(<rect x="{}" y="{}" width="{}" height="{}" fill="{}" opacity="0.6"><title>{}</title></rect>)",
        x_of(incident.from.time), kPlotTop,
        std::max(x_of(incident.to) - x_of(incident.from.time), 2), kPlotBottom - kPlotTop,
        fill_of(Tone::warning), as_markup(incident.text));
  }
  svg += fmt::format(R"(<path d="M{} {}V{}H{}" fill="none" stroke="{}"/>)", kPlotLeft, kPlotTop,
                     kPlotBottom, kPlotRight, ink_of(Tone::faint));
  label(kPlotLeft - 8, kPlotTop + 4, "end", "every fork fails");
  label(kPlotLeft - 8, kPlotBottom + 4, "end", "none fails");
  for (int quarter = 0; quarter <= 4; ++quarter)
    label(x_of(end * quarter / 4), kPlotBottom + 18, "middle", seconds(end * quarter / 4));
  std::string points;
  for (const Chance& chance : chances) {
    const int y =
        kPlotBottom - static_cast<int>((kPlotBottom - kPlotTop) * chance.failed / chance.forks);
    points += fmt::format("{},{} ", x_of(chance.time), y);
    svg += fmt::format(
        R"(<circle cx="{}" cy="{}" r="3" fill="{}"><title>{}: {} of {}</title></circle>)",
        x_of(chance.time), y, ink_of(Tone::bad), seconds(chance.time), chance.failed, chance.forks);
  }
  return fmt::format(R"(<svg viewBox="0 0 1210 {}" font-size="12" role="img">{})"
                     R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="2"/></svg>)",
                     kPlotBottom + 24, svg, points, ink_of(Tone::bad));
}

std::string lines_between(const Recording& recording, Duration from, Duration to) {
  constexpr std::size_t kShown = 12;
  std::vector<const TraceLine*> lines;
  for (const TraceLine& line : recording.lines) {
    if (line.time >= from && line.time <= to) lines.push_back(&line);
  }
  // Where there are too many, the faults are the likeliest cause.
  if (lines.size() > kShown) {
    std::ranges::stable_partition(lines,
                                  [](const TraceLine* line) { return line->who == "fault"; });
    lines.resize(kShown);
    std::ranges::sort(lines);
  }
  std::string text;
  for (const TraceLine* line : lines) text += as_markup(clip(describe(*line), 160)) + '\n';
  return text.empty() ? "" : "<pre>" + text + "</pre>";
}

}  // namespace

std::string chance_section(const Recording& recording, const std::vector<Chance>& chances) {
  if (chances.size() < 2) return {};
  const auto certain = std::find_if_not(chances.rbegin(), chances.rend(), is_certain).base();
  std::string finding =
      "<p>Every fork failed, even from the start: the failure needs no luck, and "
      "none of the faults.</p>";
  if (certain != chances.begin()) {
    const Chance& before = *std::prev(certain);
    const std::string from = seconds(before.time);
    const std::string to = seconds(certain->time);
    finding =
        fmt::format("<p><b>It became certain {}.</b> Before that, {} of {} forks failed.</p>{}",
                    from == to ? "at " + to : "between " + from + " and " + to, before.failed,
                    before.forks, lines_between(recording, before.time, certain->time));
  }
  const Duration end =
      std::max({certain->time * 5 / 4, std::prev(chances.end(), 2)->time, Duration(1000)});
  return fmt::format(
      "<h2>The chance of this failure <small>in forks that go on from each time with "
      "other luck, and about half of the later faults</small></h2>{}{}",
      plot_of(recording, chances, end), finding);
}

}  // namespace weir::reports
