#include "reports/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace weir::reports {
namespace {

constexpr std::size_t kMaxRows = 48;
constexpr int kTimeWidth = 70;
constexpr int kRowHeight = 30;

std::vector<Chart::Party> parties_of(const std::vector<Chart::Row>& rows) {
  std::vector<Chart::Party> parties;
  for (const Chart::Row& row : rows) {
    for (const Chart::Party& party : {row.from, row.to}) {
      if (std::ranges::count(parties, party) == 0) parties.push_back(party);
    }
  }
  std::ranges::stable_sort(parties, {}, &Chart::Party::role);
  return parties;
}

class Painter {
 public:
  Painter(const Recording& recording, const Chart& chart)
      : parties_(parties_of(chart.rows)),
        lane_(parties_.size() <= 3 ? 400 : 290),
        width_(std::max(
            700, kTimeWidth + 2 * kMargin + lane_ * (static_cast<int>(parties_.size()) - 1))),
        canvas_(recording, chart.title, chart.explanation, width_) {}

  void add(const Incident& incident) {
    stamp(incident.from.time);
    const int width = width_ - kTimeWidth;
    canvas_.box({kTimeWidth + width / 2, y_}, width, 18, clip(describe(incident), room(width)),
                Tone::bad);
  }

  void add(const Chart::Row& row) {
    stamp(row.at.time);
    const int from = x_of(row.from);
    const int to = x_of(row.to);
    if (from == to) {
      const std::string label = clip(row.label, room(2 * kMargin + 60));
      canvas_.box({from, y_}, 16 + static_cast<int>(label.size()) * 6, 18, label, row.tone);
      return;
    }
    canvas_.line({{from, y_ + 7}, {to, y_ + 7}}, {row.tone, row.is_reply});
    canvas_.tag({(from + to) / 2, y_ - 2}, clip(row.label, room(std::abs(to - from))), row.tone);
  }

  std::string finish() {
    for (const Chart::Party& party : parties_) {
      const int x = x_of(party);
      canvas_.line({{x, 24}, {x, y_ + kRowHeight}},
                   {Tone::faint, /*dashed=*/true, /*arrow=*/false});
      canvas_.box({x, 10}, 170, 28, clip(party.name, 25),
                  party.role == Chart::Role::broker ? Tone::info : Tone::plain);
    }
    return canvas_.dot();
  }

 private:
  static constexpr int kMargin = 120;

  static std::size_t room(int width) { return static_cast<std::size_t>(width * 10 / 62); }

  [[nodiscard]] int x_of(const Chart::Party& party) const {
    return kTimeWidth + kMargin +
           lane_ * static_cast<int>(std::ranges::find(parties_, party) - parties_.begin());
  }

  void stamp(Duration time) { canvas_.text({0, y_ += kRowHeight}, seconds(time), Tone::faint, 10); }

  std::vector<Chart::Party> parties_;
  int lane_;
  int width_;
  Canvas canvas_;
  int y_ = 20;
};

}  // namespace

std::vector<Incident> incidents_during(const Recording& recording, Duration from, Duration to) {
  constexpr std::size_t kMaxIncidents = 10;
  std::vector<Incident> found = recording.incidents;
  std::erase_if(found, [&](const Incident& each) { return each.to < from || each.from.time > to; });
  std::ranges::sort(found, {}, &Incident::from);
  found.resize(std::min(found.size(), kMaxIncidents));
  return found;
}

std::string describe(const Incident& incident) {
  if (incident.to == incident.from.time) return incident.text;
  return fmt::format("fault: {}, until {}", incident.text, seconds(incident.to));
}

std::string draw(const Recording& recording, Chart chart) {
  std::vector<Chart::Row>& rows = chart.rows;
  if (rows.empty()) return Painter(recording, chart).finish();
  std::ranges::stable_sort(rows, {}, &Chart::Row::at);
  if (rows.size() > kMaxRows) {
    chart.explanation += fmt::format(" The last {} left out.",
                                     counted(rows.size() - kMaxRows, "step is", "steps are"));
    rows.resize(kMaxRows);
  }
  const std::vector<Incident> incidents =
      incidents_during(recording, rows.front().at.time, rows.back().at.time);
  if (!incidents.empty() && std::ranges::count(parties_of(rows), Chart::Party()) > 0)
    chart.explanation += " In a fault, n1 is a node of the broker and c1 a client's host.";
  Painter painter(recording, chart);
  auto incident = incidents.begin();
  for (const Chart::Row& row : rows) {
    while (incident != incidents.end() && incident->from < row.at) painter.add(*incident++);
    painter.add(row);
  }
  while (incident != incidents.end()) painter.add(*incident++);
  return painter.finish();
}

}  // namespace weir::reports
