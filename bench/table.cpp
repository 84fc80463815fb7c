#include "bench/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "bench/results.h"

namespace weir::bench {
namespace {

double median_of(const std::vector<traffic::Sample>& samples, auto measure) {
  std::vector<double> values(samples.size());
  std::ranges::transform(samples, values.begin(), measure);
  return median(values);
}

double ratio_of(const Race& race) { return median_rate(race.weir) / median_rate(race.theirs); }

std::string thousands(double rate) {
  return fmt::format("{:.{}f}k", rate / 1000, rate < 100'000 ? 1 : 0);
}

std::string cells_of(const std::vector<traffic::Sample>& samples) {
  const auto milliseconds = [&samples](Duration traffic::Sample::* which) {
    return median_of(samples, [which](const traffic::Sample& sample) {
      return std::chrono::duration<double, std::milli>(sample.*which).count();
    });
  };
  return fmt::format("{} | {:.2f} / {:.2f}", thousands(median_rate(samples)),
                     milliseconds(&traffic::Sample::p50), milliseconds(&traffic::Sample::p99));
}

/// With the ratio of the messages for each processor second.
std::string costs_of(const Race& race) {
  const auto cost = [](const traffic::Sample& sample) { return sample.cost.count(); };
  const double weir = median_of(race.weir, cost);
  const double theirs = median_of(race.theirs, cost);
  if (weir == 0 || theirs == 0) return "";
  return fmt::format("{:.0f} against {:.0f}: **{:.2f}**", weir, theirs, theirs / weir);
}

}  // namespace

Finding beside(std::string_view peer, std::string work, std::string_view unit,
               const std::vector<double>& weir, const std::vector<double>& theirs) {
  std::vector<double> ratios(weir.size());
  std::ranges::transform(weir, theirs, ratios.begin(), std::divides());
  const double ratio = median(weir) / median(theirs);
  return {std::move(work),
          fmt::format(
              "{0:.0f} {1}, against {6}'s {2:.0f} {1}: **{3:.2f}**, in rounds {4:.2f} to {5:.2f}",
              median(weir), unit, median(theirs), ratio, std::ranges::min(ratios),
              std::ranges::max(ratios), peer)};
}

double median_rate(const std::vector<traffic::Sample>& samples) {
  return median_of(samples, &traffic::Sample::per_second);
}

std::string table_of(const std::vector<Race>& races) {
  std::string text =
      "| Work | Weir, a second | p50 / p99 ms | Peer | A second | p50 / p99 ms | Ratio | Rounds | "
      "Servers' processor time, ns a message "
      "|\n|---|---|---|---|---|---|---|---|---|\n";
  for (const Race& race : races) {
    std::vector<double> ratios(race.weir.size());
    std::ranges::transform(race.weir, race.theirs, ratios.begin(), std::divides(),
                           &traffic::Sample::per_second, &traffic::Sample::per_second);
    text += fmt::format("| {} | {} | {} | {} | **{:.2f}** | {:.2f} to {:.2f} | {} |\n", race.work,
                        cells_of(race.weir), race.peer, cells_of(race.theirs), ratio_of(race),
                        std::ranges::min(ratios), std::ranges::max(ratios), costs_of(race));
  }
  return text;
}

std::string table_of(const std::vector<Finding>& findings) {
  std::string text = "| Work | Weir |\n|---|---|\n";
  for (const Finding& finding : findings) {
    text += fmt::format("| {} | {} |\n", finding.work, finding.figure);
  }
  return text;
}

std::string plot_of(const std::vector<Race>& races) {
  constexpr int kRowHeight = 76;
  constexpr double kLongestBar = 520;
  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{}" font-family="sans-serif" )"
      R"(font-size="13"><rect width="100%" height="100%" fill="white"/>)"
      R"(<text x="16" y="26" font-size="16">Messages a second, each pair on its own scale</text>)"
      "\n",
      50 + kRowHeight * std::ssize(races));
  int y = 60;
  for (const Race& race : races) {
    svg += fmt::format(R"(<text x="16" y="{}" font-weight="bold">{}: {:.1f}x</text>)", y, race.work,
                       ratio_of(race));
    const double most = std::max(median_rate(race.weir), median_rate(race.theirs));
    const auto bar = [&](int top, std::string_view name, double rate, std::string_view colour) {
      const double length = kLongestBar * rate / most;
      svg += fmt::format(R"(<text x="16" y="{0}">{1}</text><text x="{2:.0f}" y="{0}">{3}</text>)"
                         R"(<rect x="150" y="{4}" width="{5:.0f}" height="18" fill="{6}"/>)"
                         "\n",
                         top + 14, name, 156 + length, thousands(rate), top, length, colour);
    };
    bar(y + 8, "Weir", median_rate(race.weir), "#1f6fb2");
    bar(y + 30, race.peer, median_rate(race.theirs), "#a9b1b8");
    y += kRowHeight;
  }
  return svg + "</svg>\n";
}

}  // namespace weir::bench
